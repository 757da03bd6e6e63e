//! The graph of stages, and how many of them batch along its paths.

use crate::problem::{FieldPath, Findings, quoted, suggest};
use crate::spec::pipeline::Stage;

/// For each stage, the most batching stages on any path through it, and at least 1.
///
/// An upstream that is unknown or closes a cycle is reported and then left out, so that the other
/// checks can go on.
pub(crate) fn depths(stages: &[Stage], batches: &[bool], findings: &mut Findings) -> Vec<u32> {
    let mut walk = Walk {
        stages,
        names: stages.iter().map(|stage| stage.name.as_str()).collect(),
        trail: Vec::new(),
        done: Vec::new(),
        edges: Vec::new(),
        findings,
    };
    for stage in 0..stages.len() {
        walk.visit(stage);
    }

    // The most batching stages strictly before, and strictly after, each stage.
    let own = |stage: usize| if batches[stage] { 1 } else { 0 };
    let mut before = vec![0; stages.len()];
    let mut after = vec![0; stages.len()];
    for &(from, to) in &walk.edges {
        before[to] = before[to].max(before[from] + own(from));
    }
    for &(from, to) in walk.edges.iter().rev() {
        after[from] = after[from].max(after[to] + own(to));
    }
    (0..stages.len())
        .map(|stage| (before[stage] + own(stage) + after[stage]).max(1))
        .collect()
}

/// A depth-first walk against the flow.
struct Walk<'a> {
    stages: &'a [Stage],
    names: Vec<&'a str>,
    /// The stages being visited; each is fed by the next.
    trail: Vec<usize>,
    done: Vec<usize>,
    /// Pairs of feeder and fed. All edges into a stage come before any edge out of it.
    edges: Vec<(usize, usize)>,
    findings: &'a mut Findings,
}

impl Walk<'_> {
    fn visit(&mut self, stage: usize) {
        if self.done.contains(&stage) {
            return;
        }
        self.trail.push(stage);
        for (position, name) in self.stages[stage].upstream.iter().enumerate() {
            match self.resolve(name) {
                Ok(feeder) => {
                    self.visit(feeder);
                    self.edges.push((feeder, stage));
                }
                Err(error) => {
                    let path = FieldPath::of("spec.stages").index(stage);
                    self.findings
                        .error(path.field("upstream").index(position), error.to_string());
                }
            }
        }
        self.trail.pop();
        self.done.push(stage);
    }

    fn resolve(&self, name: &str) -> Result<usize, UpstreamError> {
        let Some(feeder) = self.names.iter().position(|known| *known == name) else {
            return Err(UpstreamError::Unknown {
                name: name.to_owned(),
                advice: suggest(name, &self.names),
            });
        };
        let Some(start) = self.trail.iter().position(|&stage| stage == feeder) else {
            return Ok(feeder);
        };
        let cycle = [&feeder]
            .into_iter()
            .chain(self.trail[start..].iter().rev());
        Err(UpstreamError::Cycle(
            cycle.map(|&stage| self.names[stage].to_owned()).collect(),
        ))
    }
}

#[derive(Debug, thiserror::Error)]
enum UpstreamError {
    #[error("no stage is named {}; {advice}", quoted(name))]
    Unknown { name: String, advice: String },
    #[error("makes a cycle ({}), which no timeout can cover; remove one of its links", .0.join(" -> "))]
    Cycle(Vec<String>),
}
