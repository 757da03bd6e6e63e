//! `weir render`: the ConfigMaps that the operator would write.

use serde_json::json;
use weir_policy::internal::{config_maps, job_config_map, to_yaml};

use crate::input::Files;
use crate::terminal;

pub(crate) fn run(files: &Files) -> anyhow::Result<()> {
    let planned = files.plan()?;
    terminal::print_to_stderr(&planned.warnings_with_lone_jobs());
    let mut all: Vec<_> = planned.plans.iter().flat_map(config_maps).collect();
    for job in &planned.jobs {
        if let Some(clients) = &job.clients {
            all.push(job_config_map(&job.plan, clients));
        }
    }
    for config_map in all {
        terminal::print(&format!("---\n{}", to_yaml(&json!(config_map))))?;
    }
    Ok(())
}
