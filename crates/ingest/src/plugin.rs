//! Custom processors: WebAssembly modules that can import nothing, and so reach nothing but the document.
//!
//! Each document gets a new instance, so that no state, and no fault, passes from one to the next.

use serde::Deserialize;
use serde_json::Value;
use wasmi::{CompilationMode, Config, EnforcedLimits, Engine, Instance, Memory, Module, Store};
use wasmi::{StoreLimits, StoreLimitsBuilder, TypedFunc};

use crate::document::Document;
use crate::pipeline::is_reserved;
use crate::run::Flow;
use crate::{Object, Result, illegal};

/// The module is part of the cluster's state, whose records Kubernetes limits.
const MAX_MODULE_BYTES: usize = 512 << 10;
const MAX_MEMORY_BYTES: usize = 64 << 20;
const MAX_TABLE_ELEMENTS: usize = 10_000;
/// A unit of fuel is about one instruction.
const BASE_FUEL: u64 = 5_000_000;
const FUEL_PER_BYTE: u64 = 1000;
const MAX_FUEL: u64 = 1_000_000_000;

pub struct Plugin {
    name: String,
    module: Module,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Verdict {
    Source(Object),
    Drop(bool),
    Error(String),
}

struct Guest {
    store: Store<StoreLimits>,
    memory: Memory,
    allocate: TypedFunc<u32, u32>,
    process: TypedFunc<(u32, u32), u64>,
}

impl Plugin {
    /// Checks the name, and that the module has the interface.
    pub fn compile(name: &str, wasm: &[u8]) -> Result<Self> {
        let is_plain = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'_';
        if name.is_empty() || !name.bytes().all(is_plain) || is_reserved(name) {
            return Err(illegal(format!("[{name}] cannot name a plugin: use a-z, 0-9 and _, and no processor's name")));
        } else if wasm.len() > MAX_MODULE_BYTES {
            return Err(illegal(format!("a plugin may have {MAX_MODULE_BYTES} bytes, and this has {}", wasm.len())));
        }
        let mut config = Config::default();
        config.consume_fuel(true).compilation_mode(CompilationMode::Eager).enforced_limits(EnforcedLimits::strict());
        let invalid = |error| illegal(format!("[{name}] is not a valid plugin: {error}"));
        let module = Module::new(&Engine::new(&config), wasm).map_err(invalid)?;
        if let Some(import) = module.imports().next() {
            return Err(illegal(format!("a plugin may import nothing, and this imports [{}]", import.name())));
        }
        Guest::start(&module, BASE_FUEL).map_err(invalid)?;
        Ok(Self { name: name.to_owned(), module })
    }

    /// As `sha256sum` prints it.
    pub fn checksum(wasm: &[u8]) -> String {
        ring::digest::digest(&ring::digest::SHA256, wasm).as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
    }

    pub(crate) fn process(&self, options: &str, document: &mut Document) -> Result<Flow> {
        let input = format!(r#"{{"options":{options},"source":{}}}"#, document.source);
        let fuel = MAX_FUEL.min(BASE_FUEL + FUEL_PER_BYTE * input.len() as u64);
        let failed = |why: &dyn std::fmt::Display| illegal(format!("the plugin [{}] failed: {why}", self.name));
        match Guest::start(&self.module, fuel)
            .and_then(|guest| guest.call(input.as_bytes()))
            .map_err(|it| failed(&it))?
        {
            Verdict::Source(source) => {
                let source = Value::from(source);
                document.charge(&source, 0)?;
                document.source = source;
                Ok(Flow::Next)
            }
            Verdict::Drop(drops) => Ok(if drops { Flow::Dropped } else { Flow::Next }),
            Verdict::Error(reason) => Err(failed(&format_args!("{reason:.1000}"))),
        }
    }
}

impl Guest {
    fn start(module: &Module, fuel: u64) -> std::result::Result<Self, wasmi::Error> {
        let limits = StoreLimitsBuilder::new().memory_size(MAX_MEMORY_BYTES).table_elements(MAX_TABLE_ELEMENTS);
        let mut store = Store::new(module.engine(), limits.memories(1).tables(1).trap_on_grow_failure(true).build());
        store.limiter(|limits| limits);
        store.set_fuel(fuel)?;
        let instance = Instance::new(&mut store, module, &[])?;
        let lacks = |what: &str| wasmi::Error::new(format!("it must export {what}"));
        Ok(Self {
            memory: instance.get_memory(&store, "memory").ok_or_else(|| lacks("[memory]"))?,
            allocate: instance.get_typed_func(&store, "allocate").map_err(|_| lacks("[allocate(i32) -> i32]"))?,
            process: instance.get_typed_func(&store, "process").map_err(|_| lacks("[process(i32, i32) -> i64]"))?,
            store,
        })
    }

    fn call(mut self, input: &[u8]) -> std::result::Result<Verdict, wasmi::Error> {
        let length = u32::try_from(input.len()).unwrap_or(u32::MAX);
        let address = self.allocate.call(&mut self.store, length)?;
        self.memory.write(&mut self.store, address as usize, input)?;
        let packed = self.process.call(&mut self.store, (address, length))?;
        let (start, length) = ((packed >> 32) as usize, packed as u32 as usize);
        let output = self.memory.data(&self.store).get(start..start + length);
        let output = output.ok_or_else(|| wasmi::Error::new("its answer lies outside its memory"))?;
        serde_json::from_slice(output).map_err(|error| wasmi::Error::new(format!("its answer is malformed: {error}")))
    }
}
