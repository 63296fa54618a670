//! Builds the graph of a request: its sources, and the link.

use std::ffi::OsString;

use options::{Flag, Goal, Item, OffloadMode, Opt, Request};
use petgraph::graph::DiGraph;

use crate::unit::Unit;
use crate::{Action, ActionId, Error, FileType, Graph, Kind, Side};

impl Graph {
    /// Plans the actions that carry out `request`.
    pub fn build(request: &Request) -> Result<Self, Error> {
        let mut graph = Self {
            actions: DiGraph::new(),
            results: Vec::new(),
            host: request.host.clone(),
            is_device_only: request.sides == OffloadMode::DeviceOnly,
        };
        let link_model = request.models().next();
        let mut results = Vec::new();
        let mut units = 0..;
        for item in &request.items {
            match item {
                Item::Source(source) => {
                    let mut unit = Unit { graph: &mut graph, request, source, index: units.next() };
                    results.extend(unit.build());
                }
                _ if request.goal == Goal::Link => {
                    let side = Side::Host(link_model.filter(|&model| !model.is_language()));
                    if let Some(name) = linker_input(item) {
                        let input = linking(Kind::Input(name), FileType::Object, side.clone());
                        results.push(graph.add(input, &[]));
                    }
                }
                _ => {}
            }
        }
        if request.goal == Goal::Link {
            let link = linking(Kind::Link, FileType::Image, Side::Host(link_model));
            results = vec![graph.add(link, &results)];
        }
        if request.has(Opt::Output) && results.iter().map(|&id| graph.files(id)).sum::<usize>() > 1
        {
            return Err(Error::SeveralOutputs);
        }
        graph.results = results;
        Ok(graph)
    }

    /// How many files a result stands for.
    fn files(&self, result: ActionId) -> usize {
        match &self[result] {
            Action { kind: Kind::Join, side: Side::Devices(_), .. } => {
                self.inputs(result).into_iter().map(|input| self.files(input)).sum()
            }
            action => usize::from(action.output != FileType::Nothing),
        }
    }
}

fn linking(kind: Kind, output: FileType, side: Side) -> Action {
    Action { kind, output, side, unit: None }
}

fn linker_input(item: &Item) -> Option<OsString> {
    match item {
        Item::LinkerFile(path) => Some(path.into()),
        Item::Flag(Flag { opt: Opt::Library, value, .. }) => Some(value.clone()),
        Item::Flag(flag) => flag.linker_arguments().into_iter().next(),
        Item::Source(_) => None,
    }
}
