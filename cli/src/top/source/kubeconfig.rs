//! Which cluster and namespace to look at, chosen as kubectl chooses.

use std::io::ErrorKind;
use std::path::PathBuf;

use kube::Config;
use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};

use crate::top::flags;

#[derive(clap::Args)]
pub(in crate::top) struct ClusterFlags {
    /// The namespace [default: the context's]
    #[arg(short, long, value_name = "NAME", value_parser = flags::name)]
    namespace: Option<String>,

    /// The kubeconfig's context [default: the current one]
    #[arg(long, value_name = "NAME")]
    context: Option<String>,

    /// The kubeconfig [default: $KUBECONFIG, or ~/.kube/config]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
}

#[derive(Debug, thiserror::Error)]
#[error(
    "found no cluster: {}; name one with --kubeconfig and --context, or a sidecar with --url",
    first_line(.0)
)]
pub(in crate::top) struct NoCluster(KubeconfigError);

/// After that, a parser's error quotes the file, which holds credentials. So it is no `source`.
fn first_line(error: &KubeconfigError) -> String {
    let text = error.to_string();
    text.lines().next().unwrap_or_default().to_owned()
}

impl ClusterFlags {
    pub(super) async fn config(&self) -> Result<Config, NoCluster> {
        let mut config = self.load().await.map_err(NoCluster)?;
        if let Some(namespace) = &self.namespace {
            config.default_namespace.clone_from(namespace);
        }
        Ok(config)
    }

    async fn load(&self) -> Result<Config, KubeconfigError> {
        let file = match &self.kubeconfig {
            Some(path) => Kubeconfig::read_from(path)?,
            None => match usual_kubeconfig() {
                // As with kubectl, a pod's own account serves only where there is no kubeconfig.
                Err(error) if self.context.is_none() && is_absent(&error) => {
                    return Config::incluster().or(Err(error));
                }
                file => file?,
            },
        };
        let options = KubeConfigOptions {
            context: self.context.clone(),
            ..KubeConfigOptions::default()
        };
        Config::from_custom_kubeconfig(file, &options).await
    }
}

/// kubectl skips the files in `$KUBECONFIG` that are missing, and kube does not.
fn usual_kubeconfig() -> Result<Kubeconfig, KubeconfigError> {
    let paths = std::env::var_os("KUBECONFIG").unwrap_or_default();
    let present = std::env::split_paths(&paths).filter(|path| path.exists());
    let merged = present
        .map(Kubeconfig::read_from)
        .reduce(|all, next| all?.merge(next?));
    merged.unwrap_or_else(Kubeconfig::read)
}

fn is_absent(error: &KubeconfigError) -> bool {
    match error {
        KubeconfigError::ReadConfig(error, _) => error.kind() == ErrorKind::NotFound,
        error => matches!(error, KubeconfigError::FindPath),
    }
}
