//! Kafka's own command-line tools.

use std::process::Command;

/// The command for a class of `org.apache.kafka.tools`, on a topic. Its JVM starts sooner than
/// usual, and never gets as fast.
pub fn quick_tool(class: &str, servers: &str, topic: &str) -> Command {
    let tools = std::env::var("WEIR_TOOLS").expect("WEIR_TOOLS; use `make test`");
    let mut java = Command::new(format!("{tools}/bin/java"));
    java.args(["-XX:+UseSerialGC", "--enable-native-access=ALL-UNNAMED"]);
    java.args(["-cp", &format!("{tools}/kafka/*")]);
    java.arg(format!("org.apache.kafka.tools.{class}"));
    java.args(["--bootstrap-server", servers, "--topic", topic]);
    java.env("JDK_JAVA_OPTIONS", "-XX:TieredStopAtLevel=1");
    java
}

/// The records a second in what `ConsumerPerformance` has printed, without its joining the group.
pub fn measured_rate(report: &str) -> Option<f64> {
    (report.lines().rev()).find_map(|line| line.rsplit(", ").next()?.parse().ok())
}
