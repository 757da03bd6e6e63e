//! What tells one replica from the others in Kafka's eyes: where it is, and who.

use weir_policy::internal::PolicyFile;

/// Kafka's limit on an instance id.
const MAX_LENGTH: usize = 249;

/// An empty value is none, since that is what a pod gets for a label that it lacks.
#[derive(Clone, Debug, Default, clap::Args)]
pub(super) struct Placement {
    /// This replica's zone, for fetching from the nearest broker. It replaces the property client.rack
    #[arg(long, env = "WEIR_RACK", value_name = "ZONE", value_parser = name)]
    rack: Option<String>,

    /// Be the consumer group's static member of this name, which a restart does not rebalance
    #[arg(long, env = "WEIR_INSTANCE_ID", value_name = "NAME", value_parser = name)]
    instance_id: Option<String>,
}

#[derive(Debug, thiserror::Error)]
#[error(
    "with a proxy the app's own client fetches and joins the group; set {0} there, and leave out {1}"
)]
pub(super) struct NotForAProxy(&'static str, &'static str);

impl Placement {
    /// The policy as it is for this replica. Its revision stays.
    pub(super) fn apply(&self, mut policy: PolicyFile) -> Result<PolicyFile, NotForAProxy> {
        let Some(delivery) = &mut policy.plan.delivery else {
            return Ok(policy);
        };
        for (property, flag, value) in [
            ("client.rack", "--rack", &self.rack),
            ("group.instance.id", "--instance-id", &self.instance_id),
        ] {
            if let Some(value) = value.as_ref().filter(|value| !value.is_empty()) {
                if delivery.proxy.is_some() {
                    return Err(NotForAProxy(property, flag));
                }
                delivery.properties.insert(property.into(), value.clone());
            }
        }
        Ok(policy)
    }
}

fn name(text: &str) -> Result<String, &'static str> {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
    if text.len() <= MAX_LENGTH && text.bytes().all(is_allowed) {
        Ok(text.to_owned())
    } else {
        Err("give up to 249 letters, digits, dots, underscores and hyphens")
    }
}
