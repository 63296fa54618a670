//! The action graph: what has to happen to each input, for each target.
//!
//! The graph is built from a request alone. It knows no tool and no temporary file, so it can be
//! printed on a machine without LLVM. The toolchain turns this same graph into jobs.

mod action;
mod build;
mod print;
mod unit;

use petgraph::Direction;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::EdgeRef;
use target::Triple;

pub use action::{Action, FileType, Kind, Side};

/// Names an action within its graph.
pub type ActionId = NodeIndex;

/// Actions, with an edge from each input to its consumer. An edge's weight is the input's position.
#[derive(Debug)]
pub struct Graph {
    actions: DiGraph<Action, usize>,
    results: Vec<ActionId>,
    host: Triple,
    is_device_only: bool,
}

impl Graph {
    /// The actions that nothing consumes, in the order of the inputs.
    pub fn results(&self) -> &[ActionId] {
        &self.results
    }

    /// An action's inputs, in order.
    pub fn inputs(&self, action: ActionId) -> Vec<ActionId> {
        let mut edges: Vec<_> = self.actions.edges_directed(action, Direction::Incoming).collect();
        edges.sort_by_key(|edge| edge.weight());
        edges.iter().map(EdgeRef::source).collect()
    }

    /// Every action, each after its inputs.
    pub fn actions(&self) -> impl Iterator<Item = (ActionId, &Action)> {
        self.actions.node_indices().map(|id| (id, &self[id]))
    }

    fn add(&mut self, action: Action, inputs: &[ActionId]) -> ActionId {
        let id = self.actions.add_node(action);
        for (position, &input) in inputs.iter().enumerate() {
            self.actions.add_edge(input, id, position);
        }
        id
    }
}

impl std::ops::Index<ActionId> for Graph {
    type Output = Action;

    fn index(&self, id: ActionId) -> &Action {
        &self.actions[id]
    }
}

/// A request that no graph can satisfy.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// One name for several files.
    #[error("cannot specify -o when generating multiple output files")]
    SeveralOutputs,
}
