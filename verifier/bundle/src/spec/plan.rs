//! An arm's buffers and launches for one case, with every expression worked out.

use std::collections::BTreeMap;

use kassay_base::wording::{count, suggestion};
use kassay_definition::{
    DType, Instance, Reals, Sizes, Tensor, Value, evaluate_argument, evaluate_scalar,
    evaluate_tensor_type,
};
use serde::{Deserialize, Serialize};

use super::{Argument, Arm, ArmKind, Launch, SpecError, loops};
use crate::Build;

/// Device memory that an arm is given.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Buffer {
    pub name: String,
    pub dtype: DType,
    pub bytes: u64,
    pub zeroed: bool,
    /// The input or output that it holds, if that is packed or strided.
    pub layout: Option<Tensor>,
    pub is_overwritable: bool,
}

/// A buffer under one of its names. An output that is in place of an input gives it a second.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct PlannedTensor {
    pub name: String,
    pub dtype: DType,
    pub shape: Vec<u64>,
    /// In elements.
    pub strides: Vec<u64>,
    /// Its place in [`Plan::buffers`].
    pub buffer: usize,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct PlannedLaunch {
    pub kernel: String,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared_bytes: u32,
    pub cooperative: bool,
    pub arguments: Vec<Argument>,
    pub then: Vec<HostCall>,
    pub operation: Option<String>,
}

/// What the host does between two launches. A buffer is one of [`Plan::buffers`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum HostCall {
    Sync,
    Download(usize),
    /// Sends back what was last downloaded, or zeros.
    Upload(usize),
    Allocate(u64),
}

#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize)]
pub struct Plan {
    /// The inputs in declared order, then the outputs that are not in place, then scratch.
    pub buffers: Vec<Buffer>,
    /// How many of the buffers are inputs.
    pub inputs: usize,
    /// The buffer that holds each output.
    pub outputs: Vec<usize>,
    /// The inputs, the outputs and scratch.
    pub tensors: Vec<PlannedTensor>,
    /// The case's sizes, and the defines that are whole numbers.
    pub sizes: BTreeMap<String, i64>,
    pub reals: Reals,
    /// None for a library, which makes its own.
    pub launches: Vec<PlannedLaunch>,
}

impl Plan {
    pub(super) fn new(
        arm: &Arm,
        instance: &Instance,
        sizes: &Sizes,
        reals: &Reals,
    ) -> Result<Self, SpecError> {
        let (numbers, mut buffers) = (&numbers(arm, sizes)?, BTreeMap::new());
        let sizes = numbers
            .iter()
            .filter_map(|(name, &value)| Some((name.clone(), value.try_into().ok()?)));
        let mut plan = Self {
            inputs: instance.inputs().len(),
            sizes: sizes.collect(),
            reals: reals.clone(),
            ..Self::default()
        };
        for tensor in instance.inputs() {
            buffers.insert(tensor.name.as_str(), plan.add(tensor));
        }
        for tensor in instance.outputs() {
            // What is returned has its framework's layout, and is copied in row-major order.
            let dense = Tensor::dense(tensor.name.clone(), tensor.dtype, tensor.shape.clone());
            let buffer = plan.add(if arm.returns_outputs && tensor.in_place_of.is_none() {
                &dense
            } else {
                tensor
            });
            buffers.insert(&tensor.name, buffer);
            plan.outputs.push(buffer);
        }
        for (name, text) in &arm.scratch {
            let scope = Scope {
                numbers,
                reals,
                buffers: &buffers,
                allocated: &plan.buffers,
            };
            let tensor = scope
                .scratch(name, text)
                .map_err(|error| error.within(name.as_str()).within("scratch"))?;
            buffers.insert(name, plan.add(&tensor));
        }
        let allocated = plan.buffers.clone();
        let scope = Scope {
            numbers,
            reals,
            buffers: &buffers,
            allocated: &allocated,
        };
        for (position, name) in arm.zeroed.iter().enumerate() {
            let buffer = scope
                .clearable(name, plan.inputs)
                .map_err(|error| error.within(position).within("zeroed"))?;
            plan.buffers[buffer].zeroed = true;
        }
        loops::unroll(&arm.launch, numbers, &mut |launch, numbers| {
            Scope { numbers, ..scope }
                .launch(launch)
                .map(|launch| plan.launches.push(launch))
        })?;
        match (arm.kind, plan.launches.is_empty()) {
            (ArmKind::Source | ArmKind::Callable, _) if arm.call.is_some() => {
                Err("only a library is made round a `call`")
            }
            (ArmKind::Source, true) => Err("an arm with `source` needs at least one launch"),
            (ArmKind::Library, false) => Err("an arm with `library` has no launches"),
            (ArmKind::Callable, false) => Err("a callable has no launches"),
            _ => Ok(plan),
        }
        .map_err(|message| SpecError::new(message).within("launch"))
    }

    /// Says in words where a launch's arguments do not fit its kernel's parameters.
    pub fn check_against(&self, build: &Build) -> Result<(), String> {
        for PlannedLaunch {
            kernel, arguments, ..
        } in &self.launches
        {
            let sizes = &build
                .kernels
                .get(kernel)
                .ok_or_else(|| format!("`{kernel}` was not built."))?
                .parameter_sizes;
            if sizes.len() != arguments.len() {
                let (takes, given) = (count(sizes.len(), "argument"), arguments.len());
                return Err(format!(
                    "`{kernel}` takes {takes}, and its launch's `args` has {given}."
                ));
            }
            if let Some(at) = sizes
                .iter()
                .zip(arguments)
                .position(|(&size, argument)| size != argument.size())
            {
                let (number, takes, given) = (at + 1, sizes[at], arguments[at].size());
                return Err(format!(
                    "Parameter {number} of `{kernel}` has {takes} bytes, and the launch passes \
                     {given}: match the order and types in `args`."
                ));
            }
        }
        Ok(())
    }

    /// Gives the tensor's buffer, which is a new one unless it is in place.
    fn add(&mut self, tensor: &Tensor) -> usize {
        let Tensor {
            name,
            dtype,
            shape,
            strides,
            in_place_of,
            is_overwritable,
        } = tensor.clone();
        let buffer = in_place_of.unwrap_or_else(|| {
            self.buffers.push(Buffer {
                name: name.clone(),
                dtype,
                bytes: tensor.buffer_bytes(),
                zeroed: false,
                layout: tensor.is_rearranged().then(|| tensor.clone()),
                is_overwritable,
            });
            self.buffers.len() - 1
        });
        self.tensors.push(PlannedTensor {
            name,
            dtype,
            shape,
            strides,
            buffer,
        });
        buffer
    }
}

/// The case's sizes, and the defines that are whole numbers.
pub(super) fn numbers(arm: &Arm, sizes: &Sizes) -> Result<BTreeMap<String, i128>, SpecError> {
    if let Some(name) = arm.defines.keys().find(|name| sizes.contains_key(*name)) {
        let message = format!("`{name}` is both a size and a define: rename the define");
        return Err(SpecError::new(message)
            .within(name.as_str())
            .within("defines"));
    }
    let defines = arm
        .defines
        .iter()
        .filter_map(|(name, text)| Some((name.clone(), text.parse().ok()?)));
    Ok(sizes
        .iter()
        .map(|(name, &value)| (name.clone(), value.into()))
        .chain(defines)
        .collect())
}

/// Works out every item of the list under `key`.
fn each<T, U>(
    items: &[T],
    key: &str,
    f: impl Fn(&T) -> Result<U, SpecError>,
) -> Result<Vec<U>, SpecError> {
    items
        .iter()
        .enumerate()
        .map(|(index, item)| f(item).map_err(|error| error.within(index).within(key)))
        .collect()
}

/// The names that an arm's expressions can use.
struct Scope<'a> {
    numbers: &'a BTreeMap<String, i128>,
    reals: &'a Reals,
    buffers: &'a BTreeMap<&'a str, usize>,
    allocated: &'a [Buffer],
}

impl Scope<'_> {
    fn scratch(&self, name: &str, text: &str) -> Result<Tensor, SpecError> {
        if self.buffers.contains_key(name) || self.numbers.contains_key(name) {
            return Err(SpecError::new(format!(
                "the name `{name}` is taken: give the scratch buffer another"
            )));
        }
        let (dtype, shape) = evaluate_tensor_type(text, self.numbers)?;
        let bytes = shape
            .iter()
            .try_fold(dtype.size() as u64, |bytes, &side| bytes.checked_mul(side));
        bytes.ok_or_else(|| SpecError::new("this buffer is too large"))?;
        Ok(Tensor::dense(name.into(), dtype, shape))
    }

    fn clearable(&self, name: &str, inputs: usize) -> Result<usize, SpecError> {
        match self.buffers.get(name) {
            Some(&buffer) if buffer >= inputs => Ok(buffer),
            Some(_) => Err(SpecError::new(format!(
                "`{name}` holds an input: only outputs and scratch can be zeroed"
            ))),
            None => Err(self.no_such_buffer(name)),
        }
    }

    fn no_such_buffer(&self, name: &str) -> SpecError {
        SpecError::new(format!(
            "no buffer is named `{name}`: {}",
            suggestion(name, self.buffers.keys().copied())
        ))
    }

    fn launch(&self, launch: &Launch) -> Result<PlannedLaunch, SpecError> {
        Ok(PlannedLaunch {
            kernel: launch.kernel.clone(),
            grid: self.dimensions(&launch.grid, "grid")?,
            block: self.dimensions(&launch.block, "block")?,
            shared_bytes: self
                .size(&launch.shared, 0)
                .map_err(|error| error.within("shared"))?,
            cooperative: launch.cooperative,
            arguments: each(&launch.args, "args", |text| {
                Argument::read(text.trim(), 0, &|text| self.argument(text))
            })?,
            then: each(&launch.then, "then", |text| self.host_call(text.trim()))?,
            operation: launch.operation.clone(),
        })
    }

    fn host_call(&self, text: &str) -> Result<HostCall, SpecError> {
        let buffer = |name: &str| {
            self.buffers
                .get(name.trim())
                .copied()
                .ok_or_else(|| self.no_such_buffer(name.trim()))
        };
        match text
            .strip_suffix(')')
            .and_then(|call| call.split_once('('))
            .unwrap_or((text, ""))
        {
            ("sync", "") => Ok(HostCall::Sync),
            ("download", name) => buffer(name).map(HostCall::Download),
            ("upload", name) => buffer(name).map(HostCall::Upload),
            ("allocate", bytes) => self
                .size(bytes, 1)
                .map(|bytes| HostCall::Allocate(bytes.into()))
                .map_err(|error| SpecError::new(error.message)),
            _ => Err(SpecError::new(
                "write `sync`, `download(BUFFER)`, `upload(BUFFER)` or `allocate(BYTES)`",
            )),
        }
    }

    fn dimensions(&self, texts: &[String], key: &str) -> Result<[u32; 3], SpecError> {
        match each(texts, key, |text| self.size(text, 1))?[..] {
            [x] => Ok([x, 1, 1]),
            [x, y] => Ok([x, y, 1]),
            [x, y, z] => Ok([x, y, z]),
            _ => Err(SpecError::new("give one, two or three dimensions: x, y, z").within(key)),
        }
    }

    fn size(&self, text: &str, least: u32) -> Result<u32, SpecError> {
        match evaluate_scalar(text, self.numbers)?.0 {
            Value::Int(value) => u32::try_from(value)
                .ok()
                .filter(|&size| size >= least)
                .ok_or_else(|| {
                    SpecError::new(format!(
                        "this is {value}, and must be between {least} and {}",
                        u32::MAX
                    ))
                }),
            Value::Real(_) => Err(SpecError::new(
                "this must be a whole number: divide with `ceil_div(a, b)` or `//`",
            )),
        }
    }

    /// From elements to bytes. As in C, it may be one past the end.
    fn offset(
        &self,
        Buffer {
            name, dtype, bytes, ..
        }: &Buffer,
        text: &str,
    ) -> Result<u64, SpecError> {
        let size = dtype.size() as u64;
        match evaluate_scalar(text, self.numbers)?.0 {
            Value::Int(offset) if (0..=(bytes / size).into()).contains(&offset) => {
                Ok(offset as u64 * size)
            }
            _ => Err(SpecError::new(format!(
                "an offset into `{name}` must be a whole number from 0 to {}",
                bytes / size
            ))),
        }
    }

    fn argument(&self, text: &str) -> Result<Argument, SpecError> {
        if let Some(&buffer) = self.buffers.get(text) {
            return Ok(Argument::address(buffer, 0));
        }
        if let Some((name, offset)) = text.split_once('+')
            && let Some(&buffer) = self.buffers.get(name.trim())
        {
            return self
                .offset(&self.allocated[buffer], offset)
                .map(|offset| Argument::address(buffer, offset));
        }
        if let Ok(flag) = text.parse::<bool>() {
            return Ok(Argument::number(vec![flag.into()]));
        }
        let is_name = text.starts_with(char::is_alphabetic)
            && text.chars().all(|c| c.is_alphanumeric() || c == '_');
        if is_name && !self.numbers.contains_key(text) && !self.reals.contains_key(text) {
            return Err(self.no_such_buffer(text));
        }
        match evaluate_argument(text, self.numbers, self.reals)? {
            (value, Some(dtype)) => {
                let mut bytes = Vec::new();
                dtype.encode(value, &mut bytes);
                Ok(Argument::number(bytes))
            }
            (value, None) => {
                let usual = if matches!(value, Value::Int(_)) {
                    "i32"
                } else {
                    "f32"
                };
                Err(SpecError::new(format!(
                    "a number needs its parameter's type, as in `{usual}({text})`"
                )))
            }
        }
    }
}
