//! Plans the Pipelines and PipelineJobs among the objects of some files.

use std::collections::BTreeMap;

use serde_json::Value;
use weir_policy::internal::{
    JobPlan, Pipeline, PipelineJob, Plan, Problems, StagePlan, Step, plan, plan_job,
    shared_limit_warnings,
};

use super::diagnostics::{Diagnostics, Place};
use super::documents;
use super::sources::ReadError;
use super::tree::Node;

/// The plans of valid Pipelines, in the order read.
#[derive(Default)]
pub(crate) struct Planned {
    pub(crate) plans: Vec<Plan>,
    pub(crate) jobs: Vec<PlannedJob>,
    /// The plans' warnings, and those about the files themselves.
    pub(crate) warnings: Diagnostics,
}

impl Planned {
    pub(crate) fn is_empty(&self) -> bool {
        self.plans.is_empty() && self.jobs.is_empty()
    }

    /// All warnings, for an output that has a job only together with its Pipeline.
    pub(crate) fn warnings_with_lone_jobs(&self) -> String {
        let mut lone = Diagnostics::default();
        for job in self.jobs.iter().filter(|job| job.clients.is_none()) {
            let (name, pipeline) = (&job.plan.run.name, &job.plan.pipeline);
            lone.warn(
                Place::Nowhere,
                format!("PipelineJob {name} is left out; name the file of Pipeline {pipeline} too"),
            );
        }
        format!("{}{lone}", self.warnings)
    }

    /// `hint` ends the error for having found nothing.
    pub(super) fn unless_empty(self, hint: &str) -> Result<Self, Diagnostics> {
        if !self.is_empty() {
            return Ok(self);
        }
        let message = format!(
            "no Pipeline found; name a file with apiVersion: weir.dev/v1alpha1 and kind: \
             Pipeline{hint}"
        );
        Err(Diagnostics::one(Place::Nowhere, message))
    }
}

pub(crate) struct PlannedJob {
    pub(crate) plan: JobPlan,
    /// What its clients enforce, if its Pipeline was read too.
    pub(crate) clients: Option<StagePlan>,
}

impl PlannedJob {
    pub(crate) fn belongs_to(&self, pipeline: &Plan) -> bool {
        self.plan.namespace == pipeline.namespace && self.plan.pipeline == pipeline.name
    }
}

pub(super) struct Planner {
    planned: Planned,
    errors: Diagnostics,
    /// The last Pipeline of each namespace and name.
    seen: BTreeMap<(Option<String>, String), Written>,
    /// Each with its file and line. They wait for the end, since their Pipelines may come later.
    jobs: Vec<(String, usize, PlannedJob)>,
}

/// Where a Pipeline is.
struct Written {
    /// Among the plans.
    index: usize,
    file: String,
    tree: Node,
}

impl Planner {
    /// Goes on from the `errors` of finding the files.
    pub(super) fn new(errors: Diagnostics) -> Self {
        Self {
            planned: Planned::default(),
            errors,
            seen: BTreeMap::new(),
            jobs: Vec::new(),
        }
    }

    pub(super) fn add_file(&mut self, file: &str, text: Result<String, ReadError>) {
        let text = match text {
            Ok(text) => text,
            Err(error) => return self.errors.error(Place::File(file), error),
        };
        let outcome = documents::for_each(&text, |value, tree| self.add_object(file, value, tree));
        if let Err(error) = outcome {
            self.errors
                .error(Place::Line(file, error.line), error.cause);
        }
    }

    pub(super) fn finish(mut self) -> Result<Planned, Diagnostics> {
        for (file, line, job) in std::mem::take(&mut self.jobs) {
            self.finish_job(Place::Line(&file, line), job);
        }
        self.warn_of_shared_limits();

        if self.errors.is_empty() {
            Ok(self.planned)
        } else {
            Err(self.errors)
        }
    }

    fn add_object(&mut self, file: &str, mut object: Value, tree: &Node) {
        let kind = object["kind"].as_str().unwrap_or_default();
        let is_list = kind.ends_with("List");
        let is_job = kind.to_ascii_lowercase().contains("job");
        if is_list && let Some(Value::Array(items)) = object.get_mut("items").map(Value::take) {
            for (index, item) in items.into_iter().enumerate() {
                let (_, tree) = tree.find(&[Step::Key("items".to_owned()), Step::Index(index)]);
                self.add_object(file, item, tree);
            }
        } else if is_meant_for_weir(&object) {
            let outcome = if is_job {
                self.add_job(file, object, tree)
            } else {
                self.add_pipeline(file, object, tree)
            };
            if let Err(problems) = outcome {
                for (line, problem) in tree.locate(problems.iter()) {
                    self.errors.error(Place::Line(file, line), problem);
                }
            }
        }
    }

    fn add_pipeline(&mut self, file: &str, manifest: Value, tree: &Node) -> Result<(), Problems> {
        let plan = plan(&Pipeline::from_value(manifest)?)?;
        self.planned.warnings.warn_of_overwritten_keys(file, tree);
        let warnings = &mut self.planned.warnings;
        for (line, warning) in tree.locate(plan.warnings.iter()) {
            warnings.warn(Place::Line(file, line), warning);
        }
        let full_name = (plan.namespace.clone(), plan.name.clone());
        let written = Written {
            index: self.planned.plans.len(),
            file: file.to_owned(),
            tree: tree.clone(),
        };
        if self.seen.insert(full_name, written).is_some() {
            let message = format!(
                "Pipeline {} was defined before, and kubectl would keep only the last; rename one",
                plan.name
            );
            warnings.warn(Place::Line(file, tree.line()), message);
        }
        self.planned.plans.push(plan);
        Ok(())
    }

    fn add_job(&mut self, file: &str, manifest: Value, tree: &Node) -> Result<(), Problems> {
        let job = PlannedJob {
            plan: plan_job(&PipelineJob::from_value(manifest)?)?,
            clients: None,
        };
        self.jobs.push((file.to_owned(), tree.line(), job));
        self.planned.warnings.warn_of_overwritten_keys(file, tree);
        Ok(())
    }

    /// Checks the job against its Pipeline, if that was read.
    fn finish_job(&mut self, place: Place, mut job: PlannedJob) {
        let mut pipelines = self.planned.plans.iter();
        let Some(pipeline) = pipelines.rfind(|pipeline| job.belongs_to(pipeline)) else {
            return self.planned.jobs.push(job);
        };
        let Some(stage) = pipeline.stage(&job.plan.stage) else {
            let stages = pipeline.stages.iter();
            let known: Vec<_> = stages.map(|stage| stage.plan.name.as_str()).collect();
            let message = format!(
                "spec.stage: Pipeline {} has no stage {}; use one of {}",
                pipeline.name,
                job.plan.stage,
                known.join(", ")
            );
            return self.errors.error(place, message);
        };
        match job.plan.clients_plan(&stage.plan) {
            Ok(clients) => {
                job.clients = Some(clients);
                self.planned.jobs.push(job);
            }
            Err(problems) => {
                for problem in problems.iter() {
                    self.errors.error(place, problem);
                }
            }
        }
    }

    fn warn_of_shared_limits(&mut self) {
        let Planned {
            plans, warnings, ..
        } = &mut self.planned;
        let in_force = Vec::from_iter(self.seen.values().map(|written| &plans[written.index]));
        for (written, problems) in self.seen.values().zip(shared_limit_warnings(&in_force)) {
            for (line, problem) in written.tree.locate(problems.iter()) {
                warnings.warn(Place::Line(&written.file, line), problem);
            }
            plans[written.index].warnings.extend(problems);
        }
    }
}

/// Whether this is one of Weir's resources, even with a slip in its header. Other projects have a
/// kind of the same name.
fn is_meant_for_weir(object: &Value) -> bool {
    let api_version = object["apiVersion"].as_str().unwrap_or_default();
    let (group, _) = api_version.split_once('/').unwrap_or((api_version, ""));
    group.to_ascii_lowercase().split('.').next() == Some("weir")
        || (object["kind"] == "Pipeline" && !group.contains('.'))
}
