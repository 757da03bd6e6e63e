//! The command line.

use std::net::SocketAddr;

use clap::{Parser, Subcommand, ValueEnum};
use weir_policy::internal::syntax::is_dns_label;

use crate::names::object_name;
use crate::sidecar::settings::SidecarDefaults;
use crate::webhook::settings::Webhooks;

/// Publishes each Pipeline's plan in ConfigMaps, and gives labelled pods their sidecar.
///
/// Finds the cluster, and its own namespace, as kubectl does or by the pod's service account.
#[derive(Parser)]
#[command(version, args_conflicts_with_subcommands = true)]
pub(crate) struct Args {
    /// Watch only this namespace; repeat it for several [default: all]
    #[arg(short, long = "namespace", value_name = "NAME", value_delimiter = ',')]
    #[arg(value_parser = namespace)]
    pub(crate) namespaces: Vec<String>,

    /// Where to serve /metrics, /healthz and /readyz [default: nowhere]
    #[arg(long, value_name = "ADDRESS")]
    pub(crate) listen: Option<SocketAddr>,

    /// Reconcile only while holding this Lease, so that several replicas can run
    #[arg(long, value_name = "NAME", value_parser = object_name)]
    pub(crate) lease: Option<String>,

    /// Run PipelineJobs, whose pods get the same sidecar as injected ones
    #[arg(long, requires = "webhook_listen")]
    pub(crate) jobs: bool,

    /// How to write the log. RUST_LOG sets its level
    #[arg(long, value_enum, default_value_t, env = "WEIR_LOG_FORMAT")]
    pub(crate) log_format: LogFormat,

    #[command(flatten, next_help_heading = "Webhooks")]
    pub(crate) webhooks: Option<Webhooks>,

    #[command(flatten, next_help_heading = "The injected sidecar")]
    pub(crate) sidecar: Option<SidecarDefaults>,

    #[command(subcommand)]
    pub(crate) command: Option<Command>,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Print the CustomResourceDefinitions
    Crds {
        /// Only this one
        #[arg(value_parser = ["pipelines", "pipelinejobs"])]
        name: Option<String>,
    },
}

#[derive(Clone, Copy, Default, ValueEnum)]
pub(crate) enum LogFormat {
    /// Lines of key=value pairs
    #[default]
    Text,
    /// One JSON object a line
    Json,
}

fn namespace(text: &str) -> Result<String, &'static str> {
    let hint = "a namespace's name is 1 to 63 lower-case letters, digits and hyphens";
    is_dns_label(text).then(|| text.to_owned()).ok_or(hint)
}
