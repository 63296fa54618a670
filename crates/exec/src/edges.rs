//! The job graph, which follows from the files that jobs read and write.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use petgraph::graph::{DiGraph, NodeIndex};

use crate::Job;

/// A node for each job, in order, and an edge to each job that waits for it.
pub(crate) type JobGraph = DiGraph<(), ()>;

/// `count` jobs, none of which waits.
pub(crate) fn independent(count: usize) -> JobGraph {
    let mut graph = JobGraph::new();
    for _ in 0..count {
        graph.add_node(());
    }
    graph
}

/// The last writer of a path, and its readers since.
#[derive(Default)]
struct Uses {
    writer: Option<NodeIndex>,
    readers: Vec<NodeIndex>,
}

/// Orders `jobs` so that each reads what it would in a serial run.
///
/// Files are compared by their `paths`, because two kept files may have the same one.
pub(crate) fn from_files<T>(jobs: &[Job<T>], paths: &[PathBuf]) -> JobGraph {
    let mut graph = independent(jobs.len());
    let mut uses = HashMap::<&Path, Uses>::new();
    for (node, job) in graph.node_indices().zip(jobs) {
        let mut earlier = Vec::new();
        for file in &job.inputs {
            let uses = uses.entry(&paths[file.0]).or_default();
            earlier.extend(uses.writer);
            uses.readers.push(node);
        }
        for file in job.written() {
            let uses = uses.entry(&paths[file.0]).or_default();
            earlier.extend(uses.writer.replace(node));
            earlier.append(&mut uses.readers);
        }
        for other in earlier.into_iter().filter(|&other| other != node) {
            graph.add_edge(other, node, ());
        }
    }
    graph
}
