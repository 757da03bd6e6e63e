//! OpenTelemetry's standard variables. An error never quotes a URL or a header, which may hold a key.

use std::path::PathBuf;
use std::time::Duration;

use hyper::header::{HeaderName, HeaderValue};
use hyper::{HeaderMap, Uri};
use opentelemetry::KeyValue;
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::resource::TelemetryResourceDetector;
use opentelemetry_sdk::trace::Sampler;
use percent_encoding::percent_decode_str;

use crate::https::has_bare_authority;

const DEFAULT_SERVICE_NAME: &str = "weir";
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);

pub(super) struct Settings {
    pub(super) sampler: Sampler,
    pub(super) resource: Resource,
    pub(super) endpoint: Endpoint,
}

/// How to call the collector.
pub(super) struct Endpoint {
    pub(super) url: Uri,
    pub(super) headers: HeaderMap,
    pub(super) timeout: Duration,
    pub(super) uses_gzip: bool,
    pub(super) authorities: Option<PathBuf>,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum SettingsError {
    #[error("{name} is {value:?}; {hint}")]
    Value {
        name: String,
        value: String,
        hint: &'static str,
    },
    #[error(
        "{0} is no URL that Weir can call; give one such as http://collector:4318, and put any login \
         in OTEL_EXPORTER_OTLP_HEADERS"
    )]
    Url(String),
    #[error(
        "{0} is malformed; give name=value pairs with commas between them, and percent-encode the values"
    )]
    Pairs(String),
    #[error(
        "{0} is set, but Weir shows a collector no certificate; unset it, or send through a collector nearby"
    )]
    ClientCertificate(String),
}

impl Settings {
    /// `None` if no spans are wanted. `lookup` gives a variable's value.
    pub(super) fn read(
        lookup: impl Fn(&str) -> Option<String>,
    ) -> Result<Option<Self>, SettingsError> {
        let variables = Variables(&lookup);
        let disabled = variables.get("OTEL_SDK_DISABLED");
        let exporter = variables.get("OTEL_TRACES_EXPORTER");
        if disabled.is_some_and(|disabled| disabled.is("true"))
            || exporter
                .as_ref()
                .is_some_and(|exporter| exporter.is("none"))
        {
            return Ok(None);
        }
        let Some(url) = variables.otlp("ENDPOINT") else {
            return Ok(None);
        };
        if let Some(exporter) = exporter.filter(|exporter| !exporter.is("otlp")) {
            return Err(exporter.refused("give otlp or none"));
        }
        Ok(Some(Self {
            sampler: variables.sampler()?,
            resource: variables.resource()?,
            endpoint: variables.endpoint(url)?,
        }))
    }
}

struct Variables<'a>(&'a dyn Fn(&str) -> Option<String>);

impl Variables<'_> {
    /// An empty one counts as unset.
    fn get(&self, name: &str) -> Option<Variable> {
        let value = self.0(name)?.trim().to_owned();
        let name = name.to_owned();
        (!value.is_empty()).then_some(Variable { name, value })
    }

    /// The one for traces wins over the one for all signals.
    fn otlp(&self, setting: &str) -> Option<Variable> {
        self.get(&format!("OTEL_EXPORTER_OTLP_TRACES_{setting}"))
            .or_else(|| self.get(&format!("OTEL_EXPORTER_OTLP_{setting}")))
    }

    fn sampler(&self) -> Result<Sampler, SettingsError> {
        let Some(sampler) = self.get("OTEL_TRACES_SAMPLER") else {
            return Ok(Sampler::ParentBased(Box::new(Sampler::AlwaysOn)));
        };
        let name = sampler.value.to_ascii_lowercase();
        let for_roots = name.strip_prefix("parentbased_");
        let own = match for_roots.unwrap_or(&name) {
            "always_on" => Sampler::AlwaysOn,
            "always_off" => Sampler::AlwaysOff,
            "traceidratio" => Sampler::TraceIdRatioBased(self.ratio()?),
            _ => {
                return Err(sampler.refused(
                    "give always_on, always_off or traceidratio, with or without parentbased_ in front",
                ));
            }
        };
        Ok(match for_roots {
            Some(_) => Sampler::ParentBased(Box::new(own)),
            None => own,
        })
    }

    fn ratio(&self) -> Result<f64, SettingsError> {
        let Some(argument) = self.get("OTEL_TRACES_SAMPLER_ARG") else {
            return Ok(1.0);
        };
        match argument.value.parse() {
            Ok(ratio @ 0.0..=1.0) => Ok(ratio),
            _ => Err(argument.refused("give a number from 0 to 1, such as 0.01")),
        }
    }

    fn resource(&self) -> Result<Resource, SettingsError> {
        let mut resource = Resource::builder_empty()
            .with_detector(Box::new(TelemetryResourceDetector))
            .with_service_name(DEFAULT_SERVICE_NAME);
        // The SDK's detector would not decode the values.
        if let Some(attributes) = self.get("OTEL_RESOURCE_ATTRIBUTES") {
            for (key, value) in attributes.pairs()? {
                resource = resource.with_attribute(KeyValue::new(key, value));
            }
        }
        if let Some(name) = self.get("OTEL_SERVICE_NAME") {
            resource = resource.with_service_name(name.value);
        }
        Ok(resource.build())
    }

    fn endpoint(&self, url: Variable) -> Result<Endpoint, SettingsError> {
        if let Some(protocol) = self.otlp("PROTOCOL")
            && !protocol.is("http/protobuf")
        {
            return Err(protocol.refused(
                "Weir speaks only http/protobuf, which collectors take on port 4318; set \
                 OTEL_EXPORTER_OTLP_TRACES_PROTOCOL to that",
            ));
        }
        if let Some(file) = self
            .otlp("CLIENT_CERTIFICATE")
            .or_else(|| self.otlp("CLIENT_KEY"))
        {
            return Err(SettingsError::ClientCertificate(file.name));
        }
        let uses_gzip = match self.otlp("COMPRESSION") {
            Some(compression) if compression.is("gzip") => true,
            Some(other) if !other.is("none") => return Err(other.refused("give gzip or none")),
            _ => false,
        };
        let headers = self.otlp("HEADERS").map(Variable::headers).transpose()?;
        let timeout = self.otlp("TIMEOUT").map(Variable::millis).transpose()?;
        Ok(Endpoint {
            url: url.traces_url()?,
            headers: headers.unwrap_or_default(),
            timeout: timeout.unwrap_or(DEFAULT_TIMEOUT),
            uses_gzip,
            authorities: self.otlp("CERTIFICATE").map(|file| file.value.into()),
        })
    }
}

/// One that is set.
struct Variable {
    name: String,
    value: String,
}

impl Variable {
    fn is(&self, word: &str) -> bool {
        self.value.eq_ignore_ascii_case(word)
    }

    fn refused(self, hint: &'static str) -> SettingsError {
        let Self { name, value } = self;
        SettingsError::Value { name, value, hint }
    }

    /// The endpoint for all signals is a base, and that for traces is the whole URL.
    fn traces_url(self) -> Result<Uri, SettingsError> {
        let mut url = self.value;
        if self.name == "OTEL_EXPORTER_OTLP_ENDPOINT" {
            url = format!("{}/v1/traces", url.strip_suffix('/').unwrap_or(&url));
        }
        let is_usable = |url: &Uri| {
            matches!(url.scheme_str(), Some("http" | "https")) && has_bare_authority(url)
        };
        let url = url.parse().ok().filter(is_usable);
        url.ok_or(SettingsError::Url(self.name))
    }

    fn millis(self) -> Result<Duration, SettingsError> {
        match self.value.parse::<u32>() {
            Ok(millis @ 1..) => Ok(Duration::from_millis(millis.into())),
            _ => Err(self.refused("give a number of milliseconds above 0")),
        }
    }

    fn pairs(&self) -> Result<Vec<(String, String)>, SettingsError> {
        let pair = |entry: &str| {
            let (key, value) = entry.split_once('=')?;
            let value = percent_decode_str(value.trim()).decode_utf8().ok()?;
            Some((key.trim().to_owned(), value.into_owned())).filter(|(key, _)| !key.is_empty())
        };
        let entries = self
            .value
            .split(',')
            .filter(|entry| !entry.trim().is_empty());
        let pairs: Option<_> = entries.map(pair).collect();
        pairs.ok_or_else(|| SettingsError::Pairs(self.name.clone()))
    }

    fn headers(self) -> Result<HeaderMap, SettingsError> {
        let header = |(name, value): (String, String)| {
            let mut value = HeaderValue::try_from(value).ok()?;
            value.set_sensitive(true);
            Some((HeaderName::try_from(name).ok()?, value))
        };
        let headers: Option<_> = self.pairs()?.into_iter().map(header).collect();
        headers.ok_or(SettingsError::Pairs(self.name))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The names go without `OTEL_`, and the last of a name counts.
    fn read(more: &[(&str, &str)]) -> Result<Option<Settings>, SettingsError> {
        let all = [
            &[("EXPORTER_OTLP_ENDPOINT", "http://base:4318/otlp/")],
            more,
        ]
        .concat();
        Settings::read(|name| {
            let found = all.iter().rfind(|(key, _)| name == format!("OTEL_{key}"));
            found.map(|(_, value)| (*value).to_owned())
        })
    }

    #[test]
    fn there_are_three_ways_to_want_no_spans_and_then_nothing_is_refused() {
        for off in [
            ("EXPORTER_OTLP_ENDPOINT", ""),
            ("SDK_DISABLED", "TRUE"),
            ("TRACES_EXPORTER", "none"),
        ] {
            let grpc = ("EXPORTER_OTLP_PROTOCOL", "grpc");
            assert!(read(&[grpc, off]).unwrap().is_none());
        }
        assert!(read(&[("SDK_DISABLED", "false")]).unwrap().is_some());
    }

    #[test]
    fn a_variable_for_traces_wins_and_its_url_is_taken_whole() {
        let url = |more| read(more).unwrap().unwrap().endpoint.url;
        assert_eq!(url(&[]), "http://base:4318/otlp/v1/traces");
        let own = [
            ("EXPORTER_OTLP_TRACES_ENDPOINT", "https://own/spans"),
            ("EXPORTER_OTLP_PROTOCOL", "grpc"),
            ("EXPORTER_OTLP_TRACES_PROTOCOL", "http/protobuf"),
        ];
        assert_eq!(url(&own), "https://own/spans");
    }

    #[test]
    fn the_service_is_named_by_its_variable_or_else_by_the_attributes() {
        let given = [
            ("RESOURCE_ATTRIBUTES", "service.name=a%2Cb"),
            ("SERVICE_NAME", "c"),
        ];
        for (count, name) in [(0, "weir"), (1, "a,b"), (2, "c")] {
            let resource = read(&given[..count]).unwrap().unwrap().resource;
            assert_eq!(resource.get(&"service.name".into()).unwrap().as_str(), name);
        }
    }

    #[test]
    fn a_mistake_is_refused_by_name_and_no_key_is_quoted() {
        for (name, value) in [
            ("EXPORTER_OTLP_PROTOCOL", "http/json"),
            ("EXPORTER_OTLP_ENDPOINT", "collector:4317"),
            ("EXPORTER_OTLP_ENDPOINT", "http://me:hunter2@collector"),
            ("EXPORTER_OTLP_ENDPOINT", "http://collector:99999"),
            ("EXPORTER_OTLP_HEADERS", "hunter2"),
            ("EXPORTER_OTLP_TRACES_HEADERS", "key=hunter2%0D%0A"),
            ("EXPORTER_OTLP_TIMEOUT", "10s"),
            ("EXPORTER_OTLP_COMPRESSION", "zstd"),
            ("EXPORTER_OTLP_CLIENT_KEY", "key.pem"),
            ("TRACES_EXPORTER", "zipkin"),
            ("TRACES_SAMPLER", "xray"),
            ("TRACES_SAMPLER_ARG", "NaN"),
            ("TRACES_SAMPLER_ARG", "10"),
            ("RESOURCE_ATTRIBUTES", "=1"),
        ] {
            let by_ratio = ("TRACES_SAMPLER", "traceidratio");
            let error = read(&[by_ratio, (name, value)]).err().unwrap().to_string();
            assert!(error.starts_with(&format!("OTEL_{name} ")), "{error}");
            assert!(!error.contains("hunter2"), "{error}");
        }
    }
}
