//! Pipelines and PipelineJobs with their status.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use weir_policy::{self as released, internal};

use crate::{read, recorded};

fn objects(file: &str, kind: &str) -> Vec<Value> {
    let mut objects: Vec<Value> = serde_json::from_str(&read(&recorded(file))).unwrap();
    objects.retain(|object| object["kind"] == kind);
    assert!(!objects.is_empty());
    objects
}

/// Reads each object of this kind as `Read`, and writes it as `Written`.
#[track_caller]
fn assert_written_as_released<Read, Written>(kind: &str)
where
    Read: DeserializeOwned + Into<Written>,
    Written: Serialize,
{
    let expected = objects("stored/typed.json", kind);
    for file in ["stored/objects.json", "stored/typed.json"] {
        let read: Vec<Read> = serde_json::from_value(json!(objects(file, kind))).unwrap();
        let written: Vec<Written> = read.into_iter().map(Into::into).collect();
        assert_eq!(json!(written), json!(expected), "{file}");
    }
}

#[test]
fn a_pipeline_is_read_and_written_whole() {
    assert_written_as_released::<released::Pipeline, released::Pipeline>("Pipeline");
    assert_written_as_released::<internal::Pipeline, internal::Pipeline>("Pipeline");
}

#[test]
fn a_job_is_read_and_written_whole() {
    assert_written_as_released::<released::PipelineJob, released::PipelineJob>("PipelineJob");
    assert_written_as_released::<internal::PipelineJob, internal::PipelineJob>("PipelineJob");
}

#[test]
fn nothing_is_lost_between_the_released_types_and_the_current_ones() {
    assert_written_as_released::<released::Pipeline, internal::Pipeline>("Pipeline");
    assert_written_as_released::<internal::Pipeline, released::Pipeline>("Pipeline");
    assert_written_as_released::<released::PipelineJob, internal::PipelineJob>("PipelineJob");
    assert_written_as_released::<internal::PipelineJob, released::PipelineJob>("PipelineJob");
}
