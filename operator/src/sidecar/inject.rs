//! The patch that gives a pod its sidecar. Pure: it reads only the pod, so that a pod and its
//! Pipeline may arrive in either order. It only adds, so that fields unknown to Weir survive.

use json_patch::Patch;
use kube::ResourceExt;
use kube::core::DynamicObject;
use serde_json::{Value, json};
use weir_policy::internal::sidecar::{CONTAINER, INJECT_LABEL};
use weir_policy::internal::syntax::is_dns_label;
use weir_policy::internal::{PIPELINE_LABEL, STAGE_LABEL, config_map_name};

use super::container::container;
use super::identity::{self, Identity};
use super::pod::{containers, items};
use super::settings::{AnnotationError, SHOW_RECORDS, SidecarDefaults};
use crate::names::object_name;

const TOKEN_PATH: &str = "/var/run/secrets/kubernetes.io/serviceaccount";
/// The kubelet renews a token when a fifth of this is left.
const KAFKA_TOKEN_SECONDS: u32 = 3600;

/// The annotation that names a Secret, and the variable that tells the sidecar where it is.
const SECRETS: [(&str, &str); 2] = [
    ("kafka-secret", "WEIR_KAFKA_SECRET"),
    ("kafka-ca-secret", "WEIR_KAFKA_CA_SECRET"),
];

/// Why a pod is refused.
#[derive(Debug, thiserror::Error)]
pub(crate) enum InjectError {
    #[error("a pod joins with both {PIPELINE_LABEL} and {STAGE_LABEL}; add the label {0}")]
    MissingLabel(&'static str),
    #[error("the label {label} is {value:?}, but a name is lower-case letters, digits and hyphens")]
    NotAName { label: &'static str, value: String },
    #[error("the label {INJECT_LABEL} is {0:?}; make it \"false\" for no sidecar, or remove it")]
    InjectLabel(String),
    #[error(transparent)]
    Annotation(#[from] AnnotationError),
    #[error("the annotation weir.dev/{name} must name a Secret: {hint}")]
    SecretName {
        name: &'static str,
        hint: &'static str,
    },
    #[error(
        "Weir's sidecar needs port {0}; give the pod's container another, or the sidecar with the \
         annotation weir.dev/status-port"
    )]
    PortTaken(u16),
    #[error(
        "with hostNetwork the pod's loopback is the node's, so a Pipeline could send records to any \
         port there, and any process there could use the sidecar's proxy and acknowledge its \
         batches; turn hostNetwork off, or accept that with the annotation weir.dev/host-network: \
         \"true\""
    )]
    HostNetwork,
    #[error(
        "with hostNetwork any process on the node could read the records that weir.dev/show-records \
         shows; remove that annotation, or turn hostNetwork off"
    )]
    RecordsOnHostNetwork,
    #[error("Weir's sidecar needs the volume name {0}; give the pod's volume another")]
    VolumeTaken(Value),
    #[error(transparent)]
    Patch(#[from] serde_json::Error),
}

/// Empty if the pod has a sidecar.
pub(crate) fn patch(pod: &DynamicObject, defaults: &SidecarDefaults) -> Result<Patch, InjectError> {
    let spec = &pod.data["spec"];
    if containers(spec).any(|container| container["name"] == CONTAINER) {
        return Ok(Patch::default());
    }
    let config_map = config_map(pod)?;
    let mut settings = defaults.for_pod(pod.annotations())?;
    if spec["hostNetwork"] == true && !settings.allows_host_network {
        return Err(InjectError::HostNetwork);
    }
    if spec["hostNetwork"] == true && settings.env.contains_key(SHOW_RECORDS) {
        return Err(InjectError::RecordsOnHostNetwork);
    }
    let mut ports = containers(spec).flat_map(|container| items(&container["ports"]));
    if ports.any(|port| port["containerPort"] == settings.port) {
        return Err(InjectError::PortTaken(settings.port));
    }

    let mut volumes = Vec::new();
    let mut mounts = Vec::new();
    let mut mount = |name: &str, path: &str, kind: &str, source: Value| {
        let name = format!("weir-{name}");
        volumes.push(json!({"name": name, kind: source}));
        mounts.push(json!({"name": name, "mountPath": path, "readOnly": kind != "emptyDir"}));
    };
    mount(
        "policy",
        "/etc/weir",
        "configMap",
        json!({"name": config_map, "optional": true}),
    );
    // Kubernetes mounts the token in every container that has nothing at its path.
    mount("no-token", TOKEN_PATH, "downwardAPI", json!({}));
    // The webhook cannot know whether the stage has a hold, or will get one.
    let has_disk = settings.hold_disk_mib > 0;
    if has_disk {
        mount("hold", "/tmp", "emptyDir", json!({}));
        // The kubelet counts only files that have a name.
        (settings.env).insert("WEIR_HOLD_FILE".to_owned(), "weir-hold".to_owned());
    }
    for (name, variable) in SECRETS {
        if let Some(secret) = pod.annotations().get(&format!("weir.dev/{name}")) {
            let secret =
                object_name(secret).map_err(|hint| InjectError::SecretName { name, hint })?;
            let path = format!("/var/run/secrets/weir.dev/{name}");
            mount(name, &path, "secret", json!({"secretName": secret}));
            settings.env.insert(variable.to_owned(), path);
        }
    }
    if let Some(audience) = &settings.token_audience {
        let path = "/var/run/secrets/weir.dev/kafka-token";
        let token = json!({"audience": audience, "expirationSeconds": KAFKA_TOKEN_SECONDS, "path": "token"});
        let source = json!({"sources": [{"serviceAccountToken": token}]});
        mount("kafka-token", path, "projected", source);
        (settings.env).insert("WEIR_KAFKA_TOKEN_FILE".to_owned(), format!("{path}/token"));
    }
    let is_taken =
        |volume: &&Value| items(&spec["volumes"]).any(|own| own["name"] == volume["name"]);
    if let Some(volume) = volumes.iter().find(is_taken) {
        return Err(InjectError::VolumeTaken(volume["name"].clone()));
    }

    let env = settings
        .env
        .iter()
        .map(|(name, value)| json!({"name": name, "value": value}));
    let from_pod = (settings.env_from_pod.iter())
        .map(|(name, path)| json!({"name": name, "valueFrom": {"fieldRef": {"fieldPath": path}}}));
    let mut sidecar = container(pod, &settings);
    sidecar["env"] = env.chain(from_pod).collect();
    sidecar["resources"] = json!(settings.resources.fitted(pod, settings.hold_disk_mib));
    sidecar["volumeMounts"] = json!(mounts);
    // Only a Secret can ask for a login that uses it.
    if pod.annotations().contains_key("weir.dev/kafka-secret") {
        let Identity { env, mounts } = identity::of(pod);
        add_missing(&mut sidecar["env"], "name", &env);
        add_missing(&mut sidecar["volumeMounts"], "mountPath", &mounts);
    }

    let pull_secrets = settings
        .pull_secrets
        .iter()
        .map(|name| json!({"name": name}));
    let pull_secrets =
        pull_secrets.filter(|new| !items(&spec["imagePullSecrets"]).any(|old| old == new));
    // Last, so that a mesh's proxy is up before it starts and still up while it drains.
    let operations = [
        append(spec, "initContainers", vec![sidecar]),
        append(spec, "volumes", volumes),
        append(spec, "imagePullSecrets", pull_secrets.collect()),
        Vec::from_iter(has_disk.then(|| allow_eviction(pod))),
    ];
    Ok(serde_json::from_value(json!(operations.concat()))?)
}

/// The cluster autoscaler would otherwise keep a node for the sake of the scratch volume.
fn allow_eviction(pod: &DynamicObject) -> Value {
    const SAFE: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes";
    let theirs = pod.annotations().get(SAFE).map(|list| format!("{list},"));
    let volumes = format!("{}weir-hold", theirs.unwrap_or_default());
    let (path, value) = match pod.metadata.annotations {
        Some(_) => (format!("/{}", SAFE.replace('/', "~1")), json!(volumes)),
        None => (String::new(), json!({SAFE: volumes})),
    };
    json!({"op": "add", "path": format!("/metadata/annotations{path}"), "value": value})
}

fn config_map(pod: &DynamicObject) -> Result<String, InjectError> {
    if let Some(value) = pod
        .labels()
        .get(INJECT_LABEL)
        .filter(|value| *value != "true")
    {
        return Err(InjectError::InjectLabel(value.clone()));
    }
    let name_in = |label| match pod.labels().get(label) {
        Some(name) if is_dns_label(name) => Ok(name),
        Some(value) => Err(InjectError::NotAName {
            label,
            value: value.clone(),
        }),
        None => Err(InjectError::MissingLabel(label)),
    };
    Ok(config_map_name(
        name_in(PIPELINE_LABEL)?,
        name_in(STAGE_LABEL)?,
    ))
}

fn append(spec: &Value, field: &str, values: Vec<Value>) -> Vec<Value> {
    let add = |path: String, value| json!({"op": "add", "path": path, "value": value});
    if spec[field].is_array() || values.is_empty() {
        let add_last = |value| add(format!("/spec/{field}/-"), value);
        values.into_iter().map(add_last).collect()
    } else {
        vec![add(format!("/spec/{field}"), json!(values))]
    }
}

/// Adds to a list the entries whose `key` none in it has yet.
fn add_missing(list: &mut Value, key: &str, entries: &[&Value]) {
    let Some(list) = list.as_array_mut() else {
        return;
    };
    for &entry in entries {
        if list.iter().all(|present| present[key] != entry[key]) {
            list.push(entry.clone());
        }
    }
}
