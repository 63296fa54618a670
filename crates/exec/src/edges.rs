//! Which jobs wait for which. That follows from the files that they read and write.

use std::collections::HashMap;
use std::path::PathBuf;

use petgraph::Direction;
use petgraph::graph::{DiGraph, NodeIndex};

use crate::job_graph::{Paths, Schedulable};

/// Orders jobs so that each reads what it would in a serial run.
#[derive(Default)]
pub(crate) struct Edges {
    /// A node for each job, in order, and an edge to each job that waits for it.
    graph: DiGraph<(), ()>,
    /// Files are compared by their paths, because two kept files may have the same one.
    uses: HashMap<PathBuf, Uses>,
}

/// The last writer of a path, and its readers since.
#[derive(Default)]
struct Uses {
    writer: Option<NodeIndex>,
    readers: Vec<NodeIndex>,
}

impl Edges {
    pub(crate) fn add(&mut self, job: &impl Schedulable, paths: &Paths) {
        let (node, mut earlier) = (self.graph.add_node(()), Vec::new());
        for file in job.inputs() {
            let uses = self.uses.entry(paths.settled[file.0].clone()).or_default();
            earlier.extend(uses.writer);
            uses.readers.push(node);
        }
        for file in job.outputs() {
            let uses = self.uses.entry(paths.settled[file.0].clone()).or_default();
            earlier.extend(uses.writer.replace(node));
            earlier.append(&mut uses.readers);
        }
        for other in earlier.into_iter().filter(|&other| other != node) {
            self.graph.add_edge(other, node, ());
        }
    }

    /// The jobs that the one at `index` waits for.
    pub(crate) fn before(&self, index: usize) -> impl Iterator<Item = usize> {
        self.graph
            .neighbors_directed(NodeIndex::new(index), Direction::Incoming)
            .map(NodeIndex::index)
    }
}
