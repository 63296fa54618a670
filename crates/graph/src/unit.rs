//! Builds the actions of one source, with one function for each model.

use options::{Goal, Language, OffloadMode, Opt, Request, Source};
use target::{Isa, Model, Target};

use crate::{Action, ActionId, FileType, Graph, Kind, Side};

pub(crate) struct Unit<'a> {
    pub(crate) graph: &'a mut Graph,
    pub(crate) request: &'a Request,
    pub(crate) source: &'a Source,
    pub(crate) index: Option<usize>,
}

impl<'a> Unit<'a> {
    /// Returns the unit's results.
    pub(crate) fn build(&mut self) -> Vec<ActionId> {
        let model = self.source.model.filter(|_| self.source.language != Language::Header);
        match model {
            None => vec![self.host()],
            Some(Model::Sycl) if !self.request.is_upstream_sycl => self.sycl(),
            Some(_) if self.request.sides == OffloadMode::HostOnly => vec![self.host()],
            Some(model @ (Model::OpenMp | Model::Sycl)) => vec![self.packaged(model)],
            Some(Model::Hip) => self.hip(),
            Some(Model::Cuda) => self.cuda(),
        }
    }

    /// OpenMP, and SYCL as upstream clang has it. In OpenMP each device compile reads the host's
    /// IR, to agree with it on kernels and globals.
    fn packaged(&mut self, model: Model) -> ActionId {
        let reads_host = model == Model::OpenMp && self.generates_code();
        let needs_host = self.request.sides == OffloadMode::Both || reads_host;
        let host = needs_host.then(|| self.front_end(self.host_side()));
        let mut devices = Vec::new();
        for target in self.targets() {
            let mut device = self.front_end(Side::Device(model, target.clone()));
            if let Some(host) = host.filter(|_| reads_host) {
                let side = self.graph[device].side.clone();
                device = self.add(Kind::Feed, FileType::Ir, side, &[host, device]);
            }
            let bitcode =
                if model == Model::Sycl { Some(FileType::Ir) } else { self.openmp_bitcode(target) };
            devices.push(self.back_end(device, bitcode));
        }

        let Some(host) = host.filter(|_| self.request.sides == OffloadMode::Both) else {
            return self.add(Kind::Join, FileType::Nothing, Side::Devices(model), &devices);
        };
        if !self.generates_code() {
            devices.insert(0, host);
            return self.add(Kind::Join, self.graph[host].output, self.host_side(), &devices);
        }
        let images = self.hand_over(&devices);
        let package = self.add(Kind::Package, FileType::Image, Side::Devices(model), &images);
        self.finish_host(host, package)
    }

    /// AMD's OpenMP code stays bitcode until the link, where its runtime joins it.
    fn openmp_bitcode(&self, target: &Target) -> Option<FileType> {
        if self.request.wants_device_bitcode() {
            return Some(FileType::LtoBitcode);
        }
        (target.triple().isa() == Isa::Amdgcn || self.emits_llvm()).then_some(FileType::Ir)
    }

    fn hip(&mut self) -> Vec<ActionId> {
        let model = Model::Hip;
        let is_relocatable = self.request.is_on(Opt::Rdc);
        let is_new = self.follows_new_driver(model);
        if is_new && self.request.goal <= Goal::Preprocess {
            return vec![self.preprocess_for_the_host(model)];
        }
        // The new driver finishes the device code even where the host's stays bitcode.
        let is_finished =
            self.request.goal >= Goal::Object && (is_new || !self.emits_llvm()) && !is_relocatable;
        let is_bitcode = self.emits_llvm() || is_relocatable;
        let mut devices = Vec::new();
        for target in self.targets() {
            let front = self.front_end(Side::Device(model, target.clone()));
            let is_bitcode = is_bitcode || target.triple().isa() == Isa::Spir;
            let lto = self.request.links_hip_bitcode().then_some(FileType::LtoBitcode);
            let device = self.back_end(front, lto.or(is_bitcode.then_some(FileType::Ir)));
            devices.push(match is_finished {
                true => self.then(device, Kind::CodeObject, FileType::Image),
                false => device,
            });
        }
        let mut parts = self.hand_over(&devices);
        let output = self.graph[devices[devices.len() - 1]].output;
        let fat_binary = is_finished.then_some((Kind::FatBinary, FileType::HipFatbin));

        if self.request.sides == OffloadMode::DeviceOnly {
            let bundles = self.request.switch(Opt::BundleOutput).unwrap_or(is_finished);
            if !bundles || output == FileType::Nothing {
                return parts;
            }
            let (kind, output) = fat_binary.unwrap_or((Kind::Bundle, output));
            let packed = self.add(kind, output, Side::Devices(model), &parts);
            return self.hand_over(&[packed]);
        }
        let is_packaged = self.request.packages_rdc(model) && self.generates_code();
        if is_finished || is_packaged {
            let (kind, output) = fat_binary.unwrap_or((Kind::Package, FileType::Image));
            let packed = self.add(kind, output, Side::Devices(model), &parts);
            let host = self.front_end(self.host_side());
            return vec![self.finish_host(host, packed)];
        }
        let host = self.host();
        if output == FileType::Nothing {
            parts.insert(0, host);
            return parts;
        }
        vec![self.bundle(parts, host)]
    }

    /// The new driver's plan applies only where both host and device code are compiled.
    fn follows_new_driver(&self, model: Model) -> bool {
        self.request.uses_new_driver(model) && self.request.sides == OffloadMode::Both
    }

    /// The new driver's `-E` shows only the host's text, and its `-M` gives one rule.
    fn preprocess_for_the_host(&mut self, model: Model) -> ActionId {
        let devices = self.targets().iter().map(|target| Side::Device(model, target.clone()));
        let mut sides = Vec::from_iter(devices.map(|side| self.front_end(side)));
        let host = self.host();
        sides.insert(0, host);
        self.add(Kind::Join, self.graph[host].output, self.host_side(), &sides)
    }

    /// Unless the goal is an object, each compilation has its own output.
    fn cuda(&mut self) -> Vec<ActionId> {
        let model = Model::Cuda;
        if self.follows_new_driver(model) && self.request.goal <= Goal::Preprocess {
            return vec![self.preprocess_for_the_host(model)];
        }
        let mut devices = Vec::new();
        for target in self.targets() {
            let front = self.front_end(Side::Device(model, target.clone()));
            devices.push(self.back_end(front, self.emits_llvm().then_some(FileType::Ir)));
        }
        let mut parts = self.hand_over(&devices);
        if self.request.sides == OffloadMode::DeviceOnly {
            return parts;
        }
        if self.request.goal < Goal::Object || self.emits_llvm() {
            parts.insert(0, self.host());
            return parts;
        }
        let packed = match self.request.packages_rdc(model) {
            true => self.add(Kind::Package, FileType::Image, Side::Devices(model), &parts),
            false => self.add(Kind::FatBinary, FileType::CudaFatbin, Side::Devices(model), &parts),
        };
        let host = self.front_end(self.host_side());
        vec![self.finish_host(host, packed)]
    }

    /// The host compile reads the integration header and footer that a device compile writes.
    fn sycl(&mut self) -> Vec<ActionId> {
        let mut devices = Vec::new();
        for target in self.targets() {
            devices.push(self.front_end(Side::Device(Model::Sycl, target.clone())));
        }
        if self.request.sides == OffloadMode::DeviceOnly {
            return self.hand_over(&devices);
        }
        let mut parts = match self.request.sides {
            OffloadMode::Both => self.hand_over(&devices),
            _ => Vec::new(),
        };

        let input = self.input(self.host_side());
        let mut host = self.then(input, Kind::AppendFooter, self.graph[input].output);
        let only_preprocesses = self.request.goal <= Goal::Preprocess;
        if !only_preprocesses {
            host = self.preprocess(host);
        }
        let fed = [host, devices[devices.len() - 1]];
        host = self.add(Kind::Feed, self.graph[host].output, self.host_side(), &fed);
        host = if only_preprocesses { self.preprocess(host) } else { self.compile(host) };
        host = self.back_end(host, self.host_bitcode());

        if parts.is_empty() || self.graph[host].output == FileType::Nothing {
            parts.push(host);
            return parts;
        }
        vec![self.bundle(parts, host)]
    }

    /// Finishes the host's code with `packed` in it. We write it into an ELF object ourselves, so
    /// the host need not wait for the devices; into anything else only the compiler can put it.
    fn finish_host(&mut self, host: ActionId, packed: ActionId) -> ActionId {
        let request = self.request;
        // A sanitizer pads the fat binary by its size, and saved temporaries should be the real ones.
        let compiler_embeds = request.goal < Goal::Object
            || self.host_bitcode().is_some()
            || !request.host.is_linux()
            || request.has(Opt::Host32Bit)
            || request.has(Opt::SaveTemps)
            || (request.has(Opt::Sanitize) && self.source.model.is_some_and(Model::is_language));
        if compiler_embeds {
            let fed = self.add(Kind::Feed, FileType::Ir, self.host_side(), &[host, packed]);
            return self.back_end(fed, self.host_bitcode());
        }
        let object = self.back_end(host, None);
        self.add(Kind::Embed, FileType::Object, self.host_side(), &[object, packed])
    }

    fn bundle(&mut self, mut parts: Vec<ActionId>, host: ActionId) -> ActionId {
        parts.push(host);
        self.add(Kind::Bundle, self.graph[host].output, self.host_side(), &parts)
    }

    fn hand_over(&mut self, devices: &[ActionId]) -> Vec<ActionId> {
        devices.iter().map(|&it| self.then(it, Kind::Handover, self.graph[it].output)).collect()
    }

    fn host(&mut self) -> ActionId {
        let front = self.front_end(self.host_side());
        self.back_end(front, self.host_bitcode())
    }

    fn front_end(&mut self, side: Side) -> ActionId {
        let input = self.input(side);
        let preprocessed = self.preprocess(input);
        self.compile(preprocessed)
    }

    fn input(&mut self, side: Side) -> ActionId {
        let name = self.source.path.clone().into();
        self.add(Kind::Input(name), FileType::Source(self.source.language), side, &[])
    }

    fn preprocess(&mut self, input: ActionId) -> ActionId {
        let language = self.source.language;
        match (language.preprocessed_name(), self.request.goal) {
            (None, _) => input,
            (_, Goal::Dependencies) => self.then(input, Kind::Preprocess, FileType::Dependencies),
            _ => self.then(input, Kind::Preprocess, FileType::Preprocessed(language)),
        }
    }

    fn compile(&mut self, input: ActionId) -> ActionId {
        match self.request.goal {
            _ if self.is_assembly() => input,
            Goal::Dependencies | Goal::Preprocess => input,
            Goal::SyntaxOnly => self.then(input, Kind::Compile, FileType::Nothing),
            _ => self.then(input, Kind::Compile, FileType::Ir),
        }
    }

    /// Generates code as far as the goal asks, or stops at `bitcode`.
    fn back_end(&mut self, mut code: ActionId, bitcode: Option<FileType>) -> ActionId {
        if self.generates_code() && !self.is_assembly() {
            code = self.then(code, Kind::Backend, bitcode.unwrap_or(FileType::Assembly));
        }
        if self.request.goal >= Goal::Object && (bitcode.is_none() || self.is_assembly()) {
            code = self.then(code, Kind::Assemble, FileType::Object);
        }
        code
    }

    fn host_bitcode(&self) -> Option<FileType> {
        match self.request.switch(Opt::Lto) {
            Some(true) => Some(FileType::LtoBitcode),
            _ => self.emits_llvm().then_some(FileType::Ir),
        }
    }

    fn then(&mut self, input: ActionId, kind: Kind, output: FileType) -> ActionId {
        self.add(kind, output, self.graph[input].side.clone(), &[input])
    }

    fn add(&mut self, kind: Kind, output: FileType, side: Side, inputs: &[ActionId]) -> ActionId {
        self.graph.add(Action { kind, output, side, unit: self.index }, inputs)
    }

    fn targets(&self) -> &'a [Target] {
        self.source.model.map_or(&[], |model| self.request.targets(model))
    }

    fn host_side(&self) -> Side {
        Side::Host(self.source.model)
    }

    fn generates_code(&self) -> bool {
        self.request.goal >= Goal::Assembly
    }

    fn emits_llvm(&self) -> bool {
        self.request.has(Opt::EmitLlvm)
    }

    fn is_assembly(&self) -> bool {
        matches!(self.source.language, Language::Assembly | Language::AssemblyWithCpp)
    }
}
