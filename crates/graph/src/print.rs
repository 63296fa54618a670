//! The graph as text: clang's phase tree, and DOT.

use std::collections::{BTreeSet, HashMap};
use std::fmt::Write;

use petgraph::dot::{Config, Dot};
use target::{Model, Target};

use crate::{ActionId, Graph, Kind, Side};

impl Graph {
    /// The tree that `-ccc-print-phases` prints, in clang's notation.
    pub fn phases(&self) -> String {
        self.tree().text
    }

    /// The graph in Graphviz's language, with the numbers of [`Self::phases`].
    pub fn dot(&self) -> String {
        self.dot_with_device_links(&BTreeSet::new())
    }

    /// The same, with the steps that a link takes for each of these images.
    #[doc(hidden)]
    pub fn dot_with_device_links(&self, images: &BTreeSet<(Model, &Target)>) -> String {
        let numbers = self.tree().numbers;
        let mut labelled = self.actions.map(
            |id, action| {
                let name = match &action.kind {
                    Kind::Input(name) => format!(" {}", name.display()),
                    _ => String::new(),
                };
                let number = numbers.get(&id).map_or(String::new(), |number| format!("{number}: "));
                let (kind, output) = (self.kind_name(id), action.output.name());
                format!("{number}{kind}{name}\n{output}\n{}", self.binding(&action.side))
            },
            |_, _| "",
        );
        if let Some(&link) = self.results.first().filter(|_| !images.is_empty()) {
            let mut add = |label: String, inputs: Vec<ActionId>| {
                let step = labelled.add_node(label);
                labelled.extend_with_edges(inputs.into_iter().map(|input| (input, step)));
                step
            };
            let code = add("extract device code".into(), self.inputs(link));
            let mut registrations = Vec::new();
            for of_model in Vec::from_iter(images).chunk_by(|first, second| first.0 == second.0) {
                let links = Vec::from_iter(of_model.iter().map(|&&(model, target)| {
                    let binding = self.binding(&Side::Device(model, target.clone()));
                    add(format!("device link\nimage\n{binding}"), vec![code])
                }));
                let host = self.binding(&Side::Host(Some(of_model[0].0)));
                registrations.push((add(format!("register\nobject\n{host}"), links), link));
            }
            labelled.extend_with_edges(registrations);
        }
        let shape = |_, _| "shape = box ".to_owned();
        Dot::with_attr_getters(&labelled, &[Config::EdgeNoLabel], &|_, _| String::new(), &shape)
            .to_string()
    }

    fn tree(&self) -> Tree<'_> {
        let mut tree = Tree { graph: self, numbers: HashMap::new(), text: String::new() };
        for &result in &self.results {
            tree.visit(result, "", Branch::Root);
        }
        tree
    }

    fn kind_name(&self, id: ActionId) -> &'static str {
        match self[id].kind {
            Kind::Input(_) => "input",
            Kind::AppendFooter => "append-footer",
            Kind::Preprocess => "preprocessor",
            Kind::Compile => "compiler",
            Kind::Backend => "backend",
            Kind::Assemble => "assembler",
            Kind::Handover | Kind::Feed | Kind::Embed | Kind::Join => "offload",
            Kind::Package => "clang-offload-packager",
            Kind::Bundle => "clang-offload-bundler",
            Kind::Link if self[id].side == Side::Host(Some(Model::OpenMp)) => {
                "clang-linker-wrapper"
            }
            Kind::CodeObject | Kind::FatBinary | Kind::Link => "linker",
        }
    }

    /// A compilation with its triple, as an `offload` action names its inputs.
    fn binding(&self, side: &Side) -> String {
        match side {
            Side::Host(None) => format!("host ({})", self.host),
            Side::Host(Some(model)) => format!("host-{} ({})", model.id(), self.host),
            Side::Device(model, target) => format!("device-{} ({target})", model.id()),
            Side::Devices(Model::Hip) => {
                let no_processor = if self.is_device_only { ":" } else { "" };
                format!("device-hip (amdgcn-amd-amdhsa{no_processor})")
            }
            Side::Devices(Model::Cuda) => "device-cuda (nvptx64-nvidia-cuda)".into(),
            Side::Devices(model) => format!("device-{} ({})", model.id(), self.host),
        }
    }

    /// A compilation as it is printed at the end of any other action's line.
    fn suffix(&self, side: &Side) -> String {
        match side {
            Side::Host(None) => String::new(),
            Side::Host(Some(model)) => format!(", (host-{})", model.id()),
            Side::Device(model, target) => match target.processor() {
                Some(processor) => format!(", (device-{}, {processor})", model.id()),
                None => format!(", (device-{})", model.id()),
            },
            Side::Devices(model) if self.is_device_only => format!(", (device-{}, )", model.id()),
            Side::Devices(model) => format!(", (device-{})", model.id()),
        }
    }
}

#[derive(Clone, Copy)]
enum Branch {
    Root,
    First,
    Later,
}

/// Actions are numbered as they are printed: each once, after its inputs.
struct Tree<'a> {
    graph: &'a Graph,
    numbers: HashMap<ActionId, usize>,
    text: String,
}

impl Tree<'_> {
    fn visit(&mut self, id: ActionId, indent: &str, branch: Branch) -> usize {
        if let Some(&number) = self.numbers.get(&id) {
            return number;
        }
        let (twig, below) = match branch {
            Branch::Root => ("", ""),
            Branch::First => ("+- ", "   "),
            Branch::Later => ("|- ", "|  "),
        };
        let graph = self.graph;
        let action = &graph[id];
        let kind = graph.kind_name(id);

        let mut inputs = Vec::new();
        for input in graph.inputs(id) {
            let branch = if inputs.is_empty() { Branch::First } else { Branch::Later };
            let number = self.visit(input, &format!("{indent}{below}"), branch);
            inputs.push(match kind {
                "offload" => format!("\"{}\" {{{number}}}", graph.binding(&graph[input].side)),
                _ => number.to_string(),
            });
        }
        let (inputs, suffix) = match &action.kind {
            Kind::Input(name) => (format!("\"{}\"", name.display()), graph.suffix(&action.side)),
            _ if kind == "offload" => (inputs.join(", "), String::new()),
            _ => (format!("{{{}}}", inputs.join(", ")), graph.suffix(&action.side)),
        };

        let number = self.numbers.len();
        self.numbers.insert(id, number);
        let output = action.output.name();
        let _ = writeln!(self.text, "{indent}{twig}{number}: {kind}, {inputs}, {output}{suffix}");
        number
    }
}
