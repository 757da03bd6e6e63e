//! Checks the servers that annotations name. An error says what the value should be.

use hyper::Uri;
use weir_policy::internal::syntax::is_address;

/// Each of a list that commas separate, which may be empty.
pub(super) fn hosts(list: &str) -> Result<Vec<&str>, &'static str> {
    let entries = list.split(',').map(str::trim);
    let hosts = Vec::from_iter(entries.filter(|entry| !entry.is_empty()));
    if !hosts.iter().all(|host| is_address(host)) {
        return Err("give hosts with commas between them, such as registry.kafka,registry:8081");
    }
    Ok(hosts)
}

/// The base URL of an OpenTelemetry collector.
pub(super) fn collector(text: &str) -> Result<(), &'static str> {
    let is_usable = |url: Uri| {
        let authority = url.authority();
        matches!(url.scheme_str(), Some("http" | "https"))
            && authority.is_some_and(|authority| is_address(authority.as_str()))
    };
    // The kubelet would expand $(NAME).
    let is_url = !text.contains(['$', '?', '#']) && text.parse().is_ok_and(is_usable);
    is_url
        .then_some(())
        .ok_or("give a URL of OTLP over HTTP, such as http://collector.tracing:4318")
}
