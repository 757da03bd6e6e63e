//! The command line.

use std::net::SocketAddr;
use std::time::Duration;

use clap::{Parser, Subcommand, ValueEnum};
use weir_policy::internal::GoDuration;

use crate::inject::SidecarDefaults;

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

#[derive(clap::Args)]
#[group(requires_all = ["webhook_listen", "webhook_configuration", "certificate_secret", "image"])]
pub(crate) struct Webhooks {
    /// Where to serve the webhooks [default: nowhere]
    #[arg(long, value_name = "ADDRESS", required = false)]
    pub(crate) webhook_listen: SocketAddr,

    /// The name of the mutating and of the validating webhook configuration, whose caBundle to keep
    #[arg(long, value_name = "NAME", value_parser = object_name, required = false)]
    pub(crate) webhook_configuration: String,

    /// The Secret with the webhooks' certificate
    #[arg(long, value_name = "NAME", value_parser = object_name, required = false)]
    pub(crate) certificate_secret: String,

    /// Make and renew that certificate, valid for this long [default: only read it]
    #[arg(long, value_name = "DURATION", value_parser = lifetime)]
    pub(crate) certificate_lifetime: Option<Duration>,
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

/// Names become part of a URL, so nothing else may pass for one.
pub(crate) fn is_dns_label(text: &str) -> bool {
    let allowed = |c| matches!(c, 'a'..='z' | '0'..='9' | '-');
    (1..=63).contains(&text.len()) && text.chars().all(allowed)
}

fn namespace(text: &str) -> Result<String, &'static str> {
    let hint = "a namespace's name is 1 to 63 lower-case letters, digits and hyphens";
    is_dns_label(text).then(|| text.to_owned()).ok_or(hint)
}

pub(crate) fn object_name(text: &str) -> Result<String, &'static str> {
    let allowed = |c| matches!(c, 'a'..='z' | '0'..='9' | '-' | '.');
    let is_name = text.len() <= 253 && text.chars().all(allowed);
    let hint = "an object's name is lower-case letters, digits, hyphens and dots";
    (is_name && !text.split('.').any(str::is_empty))
        .then(|| text.to_owned())
        .ok_or(hint)
}

fn lifetime(text: &str) -> Result<Duration, &'static str> {
    let allowed = Duration::from_secs(10)..=Duration::from_hours(87_600);
    let lifetime = GoDuration::try_from(text.to_owned()).ok();
    let lifetime = lifetime.map(|it| it.0).filter(|it| allowed.contains(it));
    lifetime.ok_or("give a duration from 10s to 87600h, such as 2160h")
}
