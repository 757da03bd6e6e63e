//! The sidecar as a part of a pod: which container it is, whether it can run, and where it serves its status.

use std::net::SocketAddr;

use k8s_openapi::api::core::v1::{Container, ContainerPort, ContainerState, Pod, PodCondition};

/// The name of an injected sidecar's container.
pub const CONTAINER: &str = "weir";
/// Where a sidecar serves its status and metrics, unless it is told otherwise.
pub const STATUS_PORT: u16 = 9470;
/// The name of that port in its container.
pub const STATUS_PORT_NAME: &str = "weir-status";
/// The variable that gives a sidecar another address for it.
pub const LISTEN_VARIABLE: &str = "WEIR_LISTEN";
/// The label by which a pod, with the value `false`, asks for no sidecar to be injected.
pub const INJECT_LABEL: &str = "weir.dev/inject";

/// A pod's sidecar.
#[derive(Clone, Copy, Debug)]
pub struct Sidecar<'a> {
    pod: &'a Pod,
    container: &'a Container,
}

impl<'a> Sidecar<'a> {
    /// The container with the sidecar's name, or else the one with its port: one that was written
    /// by hand may have another name. It is an init container, but in a job's pod an ordinary one.
    pub fn of(pod: &'a Pod) -> Option<Self> {
        let spec = pod.spec.as_ref()?;
        let containers = || {
            spec.init_containers
                .iter()
                .flatten()
                .chain(&spec.containers)
        };
        let has_port = |container: &&Container| {
            let mut ports = container.ports.iter().flatten();
            ports.any(|port| has_status_name(port) || port.container_port == i32::from(STATUS_PORT))
        };
        let named = containers().find(|container| container.name == CONTAINER);
        let container = named.or_else(|| containers().find(has_port))?;
        Some(Self { pod, container })
    }

    /// The port on which it serves `/status`: the one with that port's name, or else the one that
    /// its flag or its variable gives.
    pub fn status_port(self) -> u16 {
        let named = self
            .container
            .ports
            .iter()
            .flatten()
            .find(|port| has_status_name(port));
        let number = named.and_then(|port| port.container_port.try_into().ok());
        number.or_else(|| self.listen_port()).unwrap_or(STATUS_PORT)
    }

    fn listen_port(self) -> Option<u16> {
        let Container {
            command, args, env, ..
        } = self.container;
        let words = command.iter().chain(args).flatten();
        let mut words = words.flat_map(|word| word.splitn(2, '='));
        let flag = words.find(|word| *word == "--listen").and(words.next());
        let mut variables = env.iter().flatten();
        let variable = variables.rfind(|variable| variable.name == LISTEN_VARIABLE);
        let address = flag.or_else(|| variable?.value.as_deref())?;
        // The host may be a reference such as $(POD_IP).
        address.rsplit_once(':')?.1.parse().ok()
    }

    /// What the kubelet says of it. The pod's phase will not do: a native sidecar runs while its
    /// pod is still Pending.
    pub fn state(self) -> Option<&'a ContainerState> {
        let status = self.pod.status.as_ref()?;
        let lists = [&status.init_container_statuses, &status.container_statuses];
        let mut statuses = lists.into_iter().flatten().flatten();
        statuses
            .find(|status| status.name == self.container.name)?
            .state
            .as_ref()
    }
}

/// Where a pod's sidecar serves `/status`, while it runs.
pub fn status_address(pod: &Pod) -> Option<SocketAddr> {
    let sidecar = Sidecar::of(pod)?;
    sidecar.state()?.running.as_ref()?;
    let ip = pod.status.as_ref()?.pod_ip.as_ref()?.parse().ok()?;
    Some(SocketAddr::new(ip, sidecar.status_port()))
}

/// Whether all of a pod's containers have ended for good.
pub fn is_over(pod: &Pod) -> bool {
    let phase = pod
        .status
        .as_ref()
        .and_then(|status| status.phase.as_deref());
    matches!(phase, Some("Succeeded" | "Failed"))
}

/// The condition that says why a pod has no node, while that is so.
pub fn unscheduled(pod: &Pod) -> Option<&PodCondition> {
    let mut conditions = pod.status.as_ref()?.conditions.iter().flatten();
    conditions.find(|condition| condition.type_ == "PodScheduled" && condition.status == "False")
}

fn has_status_name(port: &ContainerPort) -> bool {
    port.name.as_deref() == Some(STATUS_PORT_NAME)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    /// The port of the sidecar among these containers, if it is the one that runs.
    fn port(containers: Value, running: &str) -> Option<u16> {
        let statuses = json!([{"name": running, "state": {"running": {}}}]);
        let pod = json!({
            "spec": {"containers": containers},
            "status": {"podIP": "127.0.0.1", "containerStatuses": statuses},
        });
        Some(status_address(&serde_json::from_value(pod).unwrap())?.port())
    }

    #[test]
    fn a_sidecar_is_known_by_its_name_and_else_by_its_port() {
        let numbered = json!({"name": "own", "ports": [{"containerPort": 9470}]});
        let named = json!({"name": "own", "ports": [{"name": "weir-status", "containerPort": 81}]});
        let app = json!({"name": "app", "ports": [{"containerPort": 80}]});
        assert_eq!(port(json!([app, numbered]), "own"), Some(9470));
        assert_eq!(port(json!([app, named]), "own"), Some(81));
        assert_eq!(port(json!([named, {"name": "weir"}]), "weir"), Some(9470));
        assert_eq!(port(json!([app]), "app"), None);
    }

    #[test]
    fn a_port_without_a_name_is_read_from_the_flag_and_else_from_the_variable() {
        let env = json!([{"name": "WEIR_LISTEN", "value": "$(POD_IP):83"}]);
        for (args, expected) in [
            (json!(["--job", "--listen=[::]:81"]), 81),
            (json!(["--listen", "0.0.0.0:82"]), 82),
            (json!(["--job"]), 83),
        ] {
            let sidecar = json!({"name": "weir", "args": args, "env": env});
            assert_eq!(port(json!([sidecar]), "weir"), Some(expected));
        }
    }

    #[test]
    fn one_that_does_not_run_has_no_address() {
        assert_eq!(
            port(json!([{"name": "app"}, {"name": "weir"}]), "app"),
            None
        );
    }
}
