//! `weir plan`: what Weir derives from a Pipeline, for people and for programs.

mod acls;
mod against;
pub(crate) mod flush;
mod job;
mod json;
pub(crate) mod permissions;
mod pipeline;
mod records;
mod repairs;
mod table;
mod tenants;

use std::path::PathBuf;

use clap::ValueEnum;

use crate::input::{self, Files};
use crate::terminal;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    files: Files,

    /// Show only what differs from the Pipelines of this file or folder, and what that causes. May be repeated
    #[arg(long, value_name = "OLD")]
    against: Vec<PathBuf>,

    /// How to print the plans
    #[arg(short, long, value_enum, default_value_t)]
    output: Output,
}

#[derive(Clone, Copy, Default, ValueEnum)]
enum Output {
    /// For people
    #[default]
    Text,
    /// A list with one entry for each Pipeline, or with --against one object
    Json,
}

pub(crate) fn run(args: &Args) -> anyhow::Result<()> {
    if !args.against.is_empty() {
        return compare(args);
    }
    let planned = args.files.plan()?;
    let warnings = planned.warnings.to_string();
    match args.output {
        Output::Text => {
            let mut sections: Vec<_> = planned.plans.iter().map(pipeline::explain).collect();
            sections.extend(planned.jobs.iter().map(job::explain));
            if !warnings.is_empty() {
                sections.push(warnings);
            }
            terminal::print(&sections.join("\n"))?;
        }
        Output::Json => {
            terminal::print_to_stderr(&warnings);
            terminal::print_json(&json::pipelines(&planned)?)?;
        }
    }
    Ok(())
}

fn compare(args: &Args) -> anyhow::Result<()> {
    let old_files = args.files.others(&args.against);
    input::one_standard_input(args.files.paths().chain(old_files.paths()))?;
    // An edit may add the first Pipeline, or remove the last.
    let old = old_files.plan_any()?;

    let new = if old.is_empty() {
        args.files.plan()?
    } else {
        args.files.plan_any()?
    };
    terminal::print_to_stderr(&new.warnings.to_string());
    let affected = against::compare(&old, &new)?;
    match args.output {
        Output::Text => terminal::print(&against::explain(&affected))?,
        Output::Json => terminal::print_json(&against::Edit::new(&affected))?,
    }
    Ok(())
}
