//! What the command line says about the webhooks.

use std::net::SocketAddr;
use std::time::Duration;

use weir_policy::internal::GoDuration;

use crate::names::object_name;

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

fn lifetime(text: &str) -> Result<Duration, &'static str> {
    let allowed = Duration::from_secs(10)..=Duration::from_hours(87_600);
    let lifetime = GoDuration::try_from(text.to_owned()).ok();
    let lifetime = lifetime
        .map(|written| written.0)
        .filter(|lifetime| allowed.contains(lifetime));
    lifetime.ok_or("give a duration from 10s to 87600h, such as 2160h")
}
