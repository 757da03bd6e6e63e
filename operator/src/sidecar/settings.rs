//! What the chart says about the sidecar, and what a pod's annotations may change of that.

use std::collections::BTreeMap;
use std::net::SocketAddr;

use clap::ValueEnum;
use weir_policy::internal::HOLD_DISK_MIB as DEFAULT_HOLD_DISK_MIB;
use weir_policy::internal::sidecar::{LISTEN_VARIABLE, STATUS_PORT};
use weir_policy::internal::syntax::{is_label_key, is_label_word};

use super::resources::{DISK, Resources};
use super::{addresses, audience};
use crate::cluster::platform::Platform;
use crate::names::object_name;

#[derive(Clone, clap::Args)]
#[group(requires = "webhook_listen")]
pub(crate) struct SidecarDefaults {
    /// Its image. No pod can ask for another
    #[arg(long = "sidecar-image", required = false)]
    image: String,

    /// Its imagePullPolicy
    #[arg(long = "sidecar-pull-policy", value_name = "POLICY")]
    #[arg(value_parser = ["Always", "IfNotPresent", "Never"])]
    pull_policy: Option<String>,

    /// A Secret, in each pod's namespace, to pull it with; repeatable
    #[arg(long = "sidecar-pull-secret", value_name = "NAME", value_parser = object_name)]
    pull_secrets: Vec<String>,

    /// A resource request, such as cpu=50m; repeatable
    #[arg(long = "sidecar-request", value_name = "RESOURCE=QUANTITY", value_parser = resource)]
    requests: Vec<(String, String)>,

    /// A resource limit, such as memory=256Mi; repeatable
    #[arg(long = "sidecar-limit", value_name = "RESOURCE=QUANTITY", value_parser = resource)]
    limits: Vec<(String, String)>,

    /// An environment variable; repeatable
    #[arg(long = "sidecar-env", value_name = "NAME=VALUE", value_parser = pair)]
    env: Vec<(String, String)>,

    /// How the kubelet probes it [default: exec]
    #[arg(long = "sidecar-probes", value_name = "KIND", value_enum)]
    probes: Option<Probes>,

    #[arg(skip)]
    platform: Platform,
}

#[derive(Clone, Copy, Default, ValueEnum)]
pub(super) enum Probes {
    /// Inside its container, where no mesh is in the way
    #[default]
    Exec,
    /// Over the pod's network. The first release's image has only these
    Http,
}

/// One pod's.
pub(super) struct Settings {
    pub(super) image: String,
    pub(super) pull_policy: Option<String>,
    pub(super) pull_secrets: Vec<String>,
    pub(super) resources: Resources,
    pub(super) env: BTreeMap<String, String>,
    /// Variables that take a field of the pod, each with its path.
    pub(super) env_from_pod: BTreeMap<String, String>,
    /// That of its token for Kafka, if it gets one.
    pub(super) token_audience: Option<String>,
    pub(super) port: u16,
    pub(super) probes: Probes,
    pub(super) hold_disk_mib: u32,
    pub(super) allows_host_network: bool,
    pub(super) is_on_openshift: bool,
}

/// An error says what the value should be.
type Check = fn(&str) -> Result<(), &'static str>;

pub(super) const SHOW_RECORDS: &str = "WEIR_SHOW_RECORDS";
const RACK: &str = "WEIR_RACK";
const REGISTRY_HOSTS: &str = "WEIR_SCHEMA_REGISTRY_HOSTS";
const OTLP_ENDPOINT: &str = "OTEL_EXPORTER_OTLP_ENDPOINT";
const SAMPLER: &str = "OTEL_TRACES_SAMPLER";
const SAMPLE_RATIO: &str = "OTEL_TRACES_SAMPLER_ARG";
const HOLD_DISK_MIB: &str = "WEIR_HOLD_DISK_MIB";

const ANNOTATIONS: &str = "kafka-secret, kafka-ca-secret, kafka-token-audience, cpu-request, \
    cpu-limit, memory-request, memory-limit, disk-request, buffer-mib, hold-disk-mib, hold-groups, \
    log-level, rack, rack-label, static-member, status-port, probes, show-records, host-network, \
    schema-registry-hosts, traces-endpoint or traces-sample-ratio";

#[derive(Debug, thiserror::Error)]
pub(crate) enum AnnotationError {
    #[error("{0} is among the annotations; move it to the labels")]
    IsLabel(String),
    #[error("Weir has no annotation {0:?}; weir.dev/ goes with {ANNOTATIONS}")]
    Unknown(String),
    #[error("the annotations weir.dev/rack and weir.dev/rack-label both name the zone; remove one")]
    TwoRacks,
    #[error("the annotation {annotation} is {value:?}; {hint}")]
    Value {
        annotation: String,
        value: String,
        hint: &'static str,
    },
}

impl SidecarDefaults {
    pub(crate) fn on(self, platform: Platform) -> Self {
        Self { platform, ..self }
    }

    pub(crate) fn has_pull_secrets(&self) -> bool {
        !self.pull_secrets.is_empty()
    }

    pub(super) fn for_pod(
        &self,
        annotations: &BTreeMap<String, String>,
    ) -> Result<Settings, AnnotationError> {
        let [mut requests, mut limits, mut env] = [&self.requests, &self.limits, &self.env]
            .map(|pairs| BTreeMap::from_iter(pairs.clone()));
        // Only a pod can ask for it, and not --sidecar-env for all.
        env.remove(SHOW_RECORDS);
        // Without the variable a sidecar would call any registry that a Pipeline names.
        let mut registry_hosts = env.remove(REGISTRY_HOSTS).unwrap_or_default();
        let mut env_from_pod = BTreeMap::new();
        let mut token_audience = None;
        let mut probes = self.probes.unwrap_or_default();
        let mut allows_host_network = false;
        for (annotation, value) in annotations {
            let Some(name) = annotation.strip_prefix("weir.dev/") else {
                continue;
            };
            let invalid = |hint| AnnotationError::Value {
                annotation: annotation.clone(),
                value: value.clone(),
                hint,
            };
            let (map, key, check): (_, _, Check) = match name {
                "cpu-request" => (&mut requests, "cpu", quantity),
                "cpu-limit" => (&mut limits, "cpu", quantity),
                "memory-request" => (&mut requests, "memory", quantity),
                "memory-limit" => (&mut limits, "memory", quantity),
                "disk-request" => (&mut requests, DISK, quantity),
                "status-port" => (&mut env, LISTEN_VARIABLE, port),
                "buffer-mib" => (&mut env, "WEIR_BUFFER_MIB", mebibytes),
                "hold-disk-mib" => (&mut env, HOLD_DISK_MIB, mebibytes_or_zero),
                "hold-groups" => (&mut env, "WEIR_HOLD_GROUPS", count),
                "log-level" => (&mut env, "RUST_LOG", log_level),
                "rack" => (&mut env, RACK, rack),
                "rack-label" => (&mut env_from_pod, RACK, label_key),
                "static-member" => (&mut env_from_pod, "WEIR_INSTANCE_ID", is_true),
                "traces-endpoint" => (&mut env, OTLP_ENDPOINT, addresses::collector),
                "traces-sample-ratio" => (&mut env, SAMPLE_RATIO, ratio),
                "schema-registry-hosts" => {
                    registry_hosts = add_hosts(&registry_hosts, value).map_err(invalid)?;
                    continue;
                }
                "kafka-token-audience" => {
                    audience::check(value, self.platform.token_issuer()).map_err(invalid)?;
                    token_audience = Some(value.clone());
                    continue;
                }
                "probes" => {
                    let kind = Probes::from_str(value, false);
                    probes = kind.map_err(|_| invalid("give exec or http"))?;
                    continue;
                }
                "show-records" => {
                    if value
                        .parse()
                        .map_err(|_| invalid("give \"true\" or \"false\""))?
                    {
                        env.insert(SHOW_RECORDS.to_owned(), value.clone());
                    }
                    continue;
                }
                "host-network" => {
                    is_true(value).map_err(invalid)?;
                    allows_host_network = true;
                    continue;
                }
                // A copy of a running pod has the last of these.
                "kafka-secret" | "kafka-ca-secret" | "revision" => continue,
                "pipeline" | "stage" | "inject" => {
                    return Err(AnnotationError::IsLabel(annotation.clone()));
                }
                _ => return Err(AnnotationError::Unknown(annotation.clone())),
            };
            if value == "none" {
                map.remove(key);
                continue;
            }
            check(value).map_err(invalid)?;
            let value = match name {
                "rack-label" => format!("metadata.labels['{value}']"),
                "static-member" => "metadata.name".to_owned(),
                "status-port" => format!("[::]:{value}"),
                _ => value.clone(),
            };
            map.insert(key.to_owned(), value);
        }
        if env_from_pod.contains_key(RACK) && annotations.contains_key("weir.dev/rack") {
            return Err(AnnotationError::TwoRacks);
        }
        env.insert(REGISTRY_HOSTS.to_owned(), registry_hosts);
        // The default sampler takes no ratio.
        if env.contains_key(SAMPLE_RATIO) && !env.contains_key(SAMPLER) {
            env.insert(SAMPLER.to_owned(), "parentbased_traceidratio".to_owned());
        }
        env.retain(|name, _| !env_from_pod.contains_key(name));
        let address = env.get(LISTEN_VARIABLE).and_then(|it| it.parse().ok());
        let hold_disk_mib = env.get(HOLD_DISK_MIB).and_then(|it| it.parse().ok());
        Ok(Settings {
            image: self.image.clone(),
            pull_policy: self.pull_policy.clone(),
            pull_secrets: self.pull_secrets.clone(),
            resources: Resources::new(requests, limits),
            env,
            env_from_pod,
            token_audience,
            port: address.as_ref().map_or(STATUS_PORT, SocketAddr::port),
            probes,
            hold_disk_mib: hold_disk_mib.unwrap_or(DEFAULT_HOLD_DISK_MIB),
            allows_host_network,
            is_on_openshift: self.platform.is_openshift(),
        })
    }
}

/// The chart's hosts, and then those of a pod's that are new.
fn add_hosts(of_chart: &str, of_pod: &str) -> Result<String, &'static str> {
    if of_pod == "none" {
        return Ok(String::new());
    }
    let mut hosts = Vec::from_iter(of_chart.split_terminator(','));
    for host in addresses::hosts(of_pod)? {
        if !hosts.contains(&host) {
            hosts.push(host);
        }
    }
    Ok(hosts.join(","))
}

fn ratio(text: &str) -> Result<(), &'static str> {
    let is_ratio = (text.parse::<f64>()).is_ok_and(|ratio| (0.0..=1.0).contains(&ratio));
    is_ratio
        .then_some(())
        .ok_or("give a number from 0 to 1, such as \"0.01\"")
}

fn quantity(text: &str) -> Result<(), &'static str> {
    let number = text.trim_end_matches(char::is_alphabetic);
    let units = ["", "m", "k", "M", "G", "T", "Ki", "Mi", "Gi", "Ti"];
    let is_digits = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    let is_quantity =
        number.splitn(2, '.').all(is_digits) && units.contains(&&text[number.len()..]);
    is_quantity
        .then_some(())
        .ok_or("give a quantity such as 250m or 128Mi")
}

fn mebibytes(text: &str) -> Result<(), &'static str> {
    let number = text.parse::<std::num::NonZeroU32>();
    number
        .map(drop)
        .map_err(|_| "give a whole number of MiB, such as 64")
}

fn mebibytes_or_zero(text: &str) -> Result<(), &'static str> {
    if text == "0" { Ok(()) } else { mebibytes(text) }
}

fn count(text: &str) -> Result<(), &'static str> {
    let is_count = text.parse::<i32>().is_ok_and(|count| count > 0);
    is_count.then_some(()).ok_or("give a whole number above 0")
}

/// The sidecar has no right to a lower one.
fn port(text: &str) -> Result<(), &'static str> {
    let is_port = !text.starts_with('+') && text.parse::<u16>().is_ok_and(|port| port >= 1024);
    is_port
        .then_some(())
        .ok_or("give a port from 1024 to 65535")
}

fn log_level(text: &str) -> Result<(), &'static str> {
    let is_level = ["error", "warn", "info", "debug", "trace"].contains(&text);
    is_level
        .then_some(())
        .ok_or("give error, warn, info, debug or trace")
}

fn rack(text: &str) -> Result<(), &'static str> {
    is_label_word(text)
        .then_some(())
        .ok_or("give a zone such as eu-west-1a")
}

fn label_key(text: &str) -> Result<(), &'static str> {
    is_label_key(text)
        .then_some(())
        .ok_or("give a label's key, such as topology.kubernetes.io/zone")
}

fn is_true(text: &str) -> Result<(), &'static str> {
    (text == "true")
        .then_some(())
        .ok_or("give \"true\", or leave it out")
}

fn pair(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text
        .split_once('=')
        .ok_or("put = between the name and the value")?;
    Ok((name.to_owned(), value.to_owned()))
}

fn resource(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = pair(text)?;
    quantity(&value)?;
    Ok((name, value))
}
