//! A definition with its sizes filled in.

use std::collections::BTreeMap;

use super::DType;
use super::bind::Binder;
use super::error::{Error, Span};
use super::evaluate;
use super::random::{RandomFill, Sampler, Seed};
use super::tree::{Body, Expr, Kind, Op, Role, Statement, product};

/// Limits an input, an output or a scratch buffer: more than any one device holds.
pub(super) const MAX_STORED_ELEMENTS: u64 = 1 << 40;
/// A `let` is never held whole, and attention scores are far larger than their inputs.
const MAX_LET_ELEMENTS: u64 = 1 << 56;
/// Recurrences are held whole, twice over. This many elements in all of them take at most 32 MiB.
const MAX_RECURRENT_ELEMENTS: u64 = 1 << 20;

/// An input or an output: dense and row-major.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tensor {
    pub name: String,
    pub dtype: DType,
    pub shape: Vec<u64>,
    /// The input, by position, whose buffer this output overwrites.
    pub in_place_of: Option<usize>,
}

impl Tensor {
    pub fn elements(&self) -> u64 {
        product(self.shape.iter().copied())
    }

    pub fn bytes(&self) -> u64 {
        self.elements().saturating_mul(self.dtype.size() as u64)
    }
}

/// One case of an operation, ready to evaluate.
#[derive(Debug)]
pub struct Instance {
    /// One for each statement, in order.
    pub(super) stages: Vec<Stage>,
    pub(super) input_stages: Vec<usize>,
    pub(super) output_stages: Vec<usize>,
    inputs: Vec<Tensor>,
    outputs: Vec<Tensor>,
}

/// A statement with its sizes bound.
#[derive(Debug)]
pub(super) struct Stage {
    pub name: String,
    pub span: Span,
    pub shape: Vec<u64>,
    pub elements: u64,
    pub kind: Kind,
    /// Its position among the inputs and its type, if it is one.
    pub input: Option<(usize, DType)>,
    pub source: Source,
    /// Set for a recurrence: see [`Statement::rounds`].
    pub rounds: Option<u64>,
    /// The most pages of it that an evaluator keeps.
    pub quota: usize,
}

#[derive(Debug)]
pub(super) enum Source {
    Formula(Expr),
    /// The stored bytes.
    Literal(Vec<u8>),
    Random(Sampler),
}

impl Stage {
    pub fn formula(&self) -> Option<&Expr> {
        if let Source::Formula(formula) = &self.source { Some(formula) } else { None }
    }
}

impl Instance {
    pub(super) fn new(statements: &[Statement], sizes: &BTreeMap<String, i128>) -> Result<Self, Error> {
        let mut binder = Binder::new(sizes);
        let (input_stages, output_stages) = (Vec::new(), Vec::new());
        let mut instance = Self { stages: Vec::new(), input_stages, output_stages, inputs: vec![], outputs: vec![] };
        for statement in statements {
            instance.push(statement, &mut binder)?;
        }
        let mut is_read = vec![false; statements.len()];
        instance.stages.iter().filter_map(Stage::formula).for_each(|formula| mark_reads(formula, &mut is_read));
        evaluate::share_cache(instance.stages.iter_mut().zip(is_read).filter_map(|(it, read)| read.then_some(it)));
        Ok(instance)
    }

    pub fn inputs(&self) -> &[Tensor] {
        &self.inputs
    }

    pub fn outputs(&self) -> &[Tensor] {
        &self.outputs
    }

    pub fn is_random(&self, input: usize) -> bool {
        matches!(self.stages[self.input_stages[input]].source, Source::Random(_))
    }

    /// What a kernel needs to make the same bits as [`super::Evaluator::fill`]. `None` unless the fill is random.
    pub fn random_fill(&self, input: usize, seed: Seed) -> Option<RandomFill> {
        let stage = &self.stages[*self.input_stages.get(input)?];
        if let Source::Random(sampler) = &stage.source { Some(sampler.seeded(seed, &stage.name)) } else { None }
    }

    fn push(&mut self, statement: &Statement, binder: &mut Binder) -> Result<(), Error> {
        let limit = if statement.role == Role::Let { MAX_LET_ELEMENTS } else { MAX_STORED_ELEMENTS };
        let shape = binder.shape(&statement.axes, limit)?;
        let elements = product(shape.iter().copied());
        let rounds = statement.rounds.as_ref().map(|rounds| binder.extent(rounds)).transpose()?;
        if rounds.is_some() {
            self.check_room_for_recurrence(statement, elements)?;
        }
        let bounds: Vec<u64> = shape.iter().copied().chain(rounds).collect();
        let source = self.source(statement, &bounds, binder)?;
        let (name, span) = (statement.name.clone(), statement.span.clone());
        let mut input = None;
        if let Some(dtype) = statement.dtype {
            let mut tensor = Tensor { name: name.clone(), dtype, shape: shape.clone(), in_place_of: None };
            if let Role::Output { in_place_of } = statement.role {
                tensor.in_place_of = in_place_of.and_then(|stage| self.stages[stage].input).map(|input| input.0);
                self.check_in_place(&tensor).map_err(|message| Error::new(span.clone(), message))?;
                self.output_stages.push(self.stages.len());
                self.outputs.push(tensor);
            } else {
                input = Some((self.inputs.len(), dtype));
                self.input_stages.push(self.stages.len());
                self.inputs.push(tensor);
            }
        }
        let kind = statement.kind();
        self.stages.push(Stage { name, span, shape, elements, kind, input, source, rounds, quota: 0 });
        Ok(())
    }

    fn check_room_for_recurrence(&self, statement: &Statement, elements: u64) -> Result<(), Error> {
        let earlier: u64 = self.stages.iter().filter(|it| it.rounds.is_some()).map(|it| it.elements).sum();
        if earlier + elements > MAX_RECURRENT_ELEMENTS {
            let (name, limit) = (&statement.name, MAX_RECURRENT_ELEMENTS.ilog2());
            let message = format!("`{name}` takes the recurrences over 2^{limit} elements in all: use smaller sizes");
            return Err(Error::new(statement.span.clone(), message));
        }
        Ok(())
    }

    fn source(&self, statement: &Statement, shape: &[u64], binder: &mut Binder) -> Result<Source, Error> {
        let refuse = |message| Error::new(statement.span.clone(), format!("`{}` {message}", statement.name));
        let elements = product(shape.iter().copied());
        let dtype = || statement.dtype.expect("only an input has a fill");
        match &statement.body {
            Body::Formula(formula) => binder.formula(formula, shape).map(Source::Formula),
            Body::Literal(values) if values.len() as u64 != elements => {
                Err(refuse(format!("has {elements} elements: list that many values, not {}", values.len())))
            }
            Body::Literal(values) => {
                let mut bytes = Vec::new();
                for value in values {
                    dtype().encode(binder.fitting_constant(value)?, &mut bytes);
                }
                Ok(Source::Literal(bytes))
            }
            Body::Random(random, parameters) => {
                let parameters = parameters.iter().map(|it| binder.constant(it)).collect::<Result<Vec<_>, _>>()?;
                let earlier = self.stages.iter().filter_map(|stage| match &stage.source {
                    Source::Random(sampler) => Some(sampler),
                    _ => None,
                });
                let sampler = Sampler::new(*random, &parameters, dtype());
                let sampler = sampler.map_err(|cause| refuse(format!("cannot be filled, since {cause}")))?;
                Ok(Source::Random(sampler.tabulated(elements, earlier)))
            }
        }
    }

    fn check_in_place(&self, output: &Tensor) -> Result<(), String> {
        match output.in_place_of.map(|input| &self.inputs[input]) {
            Some(input) if (input.dtype, &input.shape) != (output.dtype, &output.shape) => Err(format!(
                "`{}` is {}{:?}, but overwrites `{}`, which is {}{:?}: give both the same type and shape",
                output.name, output.dtype, output.shape, input.name, input.dtype, input.shape
            )),
            _ => Ok(()),
        }
    }
}

fn mark_reads(expr: &Expr, is_read: &mut [bool]) {
    if let Op::Read(stage) = expr.op {
        is_read[stage] = true;
    }
    expr.args.iter().for_each(|arg| mark_reads(arg, is_read));
}
