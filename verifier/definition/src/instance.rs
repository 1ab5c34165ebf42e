//! A definition with its sizes filled in.

use std::collections::BTreeMap;

use super::bind::Binder;
use super::error::{Error, Span};
use super::evaluate;
use super::random::{RandomFill, Sampler, Seed};
use super::rounding::{self, Declared};
use super::scan::Sharing;
use super::tensor::Tensor;
use super::tree::{Body, Expr, Kind, Op, Role, Statement, product};
use super::variation::{Variation, Varied};
use super::weights;
use super::{DType, Definition, Reals};

/// Limits an input, an output or a scratch buffer: more than any one device holds.
pub(super) const MAX_STORED_ELEMENTS: u64 = 1 << 40;
/// A `let` is never held whole, and attention scores are far larger than their inputs.
const MAX_LET_ELEMENTS: u64 = 1 << 56;
/// Recurrences are held whole, twice over. This many elements in all of them take at most 32 MiB.
const MAX_RECURRENT_ELEMENTS: u64 = 1 << 20;

/// One case of an operation, ready to evaluate.
#[derive(Clone, Debug)]
pub struct Instance {
    /// One for each statement, in order.
    pub(super) stages: Vec<Stage>,
    pub(super) input_stages: Vec<usize>,
    pub(super) output_stages: Vec<usize>,
    pub(super) sharing: Sharing,
    /// An element whose working overflows a type that a kernel may use is not judged.
    pub(super) forgives_overflow: bool,
    inputs: Vec<Tensor>,
    outputs: Vec<Tensor>,
}

/// A statement with its sizes bound.
#[derive(Clone, Debug)]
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
    /// Whether a random fill reaches its elements.
    pub depends_on_seed: bool,
    /// Whether an `any` does.
    pub has_any: bool,
    /// The most pages of it that an evaluator keeps.
    pub quota: usize,
    /// The same for values that carry their error.
    pub scaled_quota: usize,
    /// Whether an honest kernel's elements may differ from these.
    pub is_inexact: bool,
    /// What is done to a random input's elements.
    pub varied: Option<Varied>,
}

#[derive(Clone, Debug)]
pub(super) enum Source {
    Formula(Expr),
    /// The stored bytes.
    Literal(Vec<u8>),
    Random(Sampler),
}

impl Stage {
    pub fn formula(&self) -> Option<&Expr> {
        if let Source::Formula(formula) = &self.source {
            Some(formula)
        } else {
            None
        }
    }

    pub fn sampler(&self) -> Option<&Sampler> {
        if let Source::Random(sampler) = &self.source {
            Some(sampler)
        } else {
            None
        }
    }

    pub fn seeded(&self, seed: Seed) -> Option<RandomFill> {
        self.sampler()
            .map(|sampler| sampler.seeded(seed, &self.name))
    }

    /// What making one element costs, for an input that has no formula.
    pub fn input_weight(&self) -> f64 {
        match (&self.source, self.input) {
            (Source::Random(sampler), Some((_, dtype))) => {
                let varying = self.varied.map_or(0.0, |_| weights::VARYING);
                weights::input(dtype, sampler.has_table()) + varying
            }
            _ => weights::STORED,
        }
    }
}

impl Instance {
    pub(super) fn new(
        definition: &Definition,
        sizes: &BTreeMap<String, i128>,
        reals: &Reals,
    ) -> Result<Self, Error> {
        let mut binder = Binder::with_reals(sizes, reals);
        let (input_stages, output_stages, sharing) = (Vec::new(), Vec::new(), Sharing::default());
        let mut instance = Self {
            stages: Vec::new(),
            input_stages,
            output_stages,
            sharing,
            forgives_overflow: definition.variation.is_some(),
            inputs: vec![],
            outputs: vec![],
        };
        for statement in &definition.statements {
            instance.push(statement, &mut binder)?;
        }
        if let Some(variation) = &definition.variation {
            instance.vary(variation)?;
        }
        Ok(instance.with_arithmetic(definition.declared))
    }

    /// The same problem, for kernels that compute in other types.
    pub fn with_arithmetic(mut self, declared: Declared) -> Self {
        rounding::annotate(&mut self, declared);
        self.share_cache();
        self
    }

    pub(super) fn share_cache(&mut self) {
        let mut is_read = vec![false; self.stages.len()];
        let formulas = self.stages.iter().filter_map(Stage::formula);
        formulas.for_each(|formula| mark_reads(formula, &mut is_read));
        let read = self
            .stages
            .iter_mut()
            .zip(is_read)
            .filter_map(|(it, read)| read.then_some(it));
        evaluate::share_cache(read.collect());
    }

    fn vary(&mut self, variation: &Variation) -> Result<(), Error> {
        let stage = self
            .stages
            .iter_mut()
            .find(|stage| stage.name == variation.input);
        let varied = stage.and_then(|stage| {
            stage.varied = Varied::new(variation, stage);
            stage.varied
        });
        varied
            .map(drop)
            .ok_or_else(|| Error::new(0..0, format!("the inputs cannot have {variation}")))
    }

    pub fn inputs(&self) -> &[Tensor] {
        &self.inputs
    }

    pub fn outputs(&self) -> &[Tensor] {
        &self.outputs
    }

    /// Whether an input differs from run to run, as a mask does not.
    pub fn depends_on_seed(&self, input: usize) -> bool {
        self.stages[self.input_stages[input]].depends_on_seed
    }

    /// What a kernel needs to make the same bits as [`super::Evaluator::fill`]. `None` unless the
    /// fill is random, and its buffer one that such a kernel can write.
    pub fn random_fill(&self, input: usize, seed: Seed) -> Option<RandomFill> {
        let (tensor, stage) = (
            self.inputs.get(input)?,
            &self.stages[self.input_stages[input]],
        );
        let is_unusual = [DType::E4M3Fnuz, DType::E5M2Fnuz, DType::E8M0].contains(&tensor.dtype);
        stage
            .seeded(seed)
            .filter(|_| !is_unusual && !tensor.is_rearranged() && stage.varied.is_none())
    }

    /// The lengths of the reductions that the outputs need.
    pub fn reduction_bounds(&self) -> Vec<u64> {
        fn collect(expr: &Expr, bounds: &mut Vec<u64>) {
            bounds.extend(expr.inner_bound());
            expr.args.iter().for_each(|arg| collect(arg, bounds));
        }
        let mut bounds = Vec::new();
        let computed = self.stages.iter().filter(|stage| stage.input.is_none());
        computed
            .filter_map(Stage::formula)
            .for_each(|formula| collect(formula, &mut bounds));
        bounds
    }

    /// Whether an honest kernel's output may differ from the definition's by more than its last
    /// rounding.
    pub fn is_inexact(&self, output: usize) -> bool {
        self.stages[self.output_stages[output]].is_inexact
    }

    /// Whether some element of an output may be `any`.
    pub fn may_not_matter(&self, output: usize) -> bool {
        self.stages[self.output_stages[output]].has_any
    }

    fn push(&mut self, statement: &Statement, binder: &mut Binder) -> Result<(), Error> {
        let limit = if statement.role == Role::Let {
            MAX_LET_ELEMENTS
        } else {
            MAX_STORED_ELEMENTS
        };
        let shape = binder.shape(&statement.axes, limit)?;
        let elements = product(shape.iter().copied());
        let mut rounds = statement
            .rounds
            .as_ref()
            .map(|rounds| binder.extent(rounds))
            .transpose()?;
        let bounds: Vec<u64> = shape.iter().copied().chain(rounds).collect();
        let mut source = self.source(statement, &bounds, binder)?;
        if let Source::Formula(formula) = &mut source {
            self.share_reductions(formula, &bounds, &mut rounds);
        }
        if rounds.is_some() {
            self.check_room_for_recurrence(statement, elements)?;
        }
        let depends_on_seed = match &source {
            Source::Formula(formula) => formula.reads(&|stage| self.stages[stage].depends_on_seed),
            other => matches!(other, Source::Random(_)),
        };
        let has_any = statement.role != Role::Input
            && matches!(&source, Source::Formula(formula) if has_any(formula, &self.stages));
        let (name, span) = (statement.name.clone(), statement.span.clone());
        let mut input = None;
        if let Some(dtype) = statement.dtype {
            let mut tensor = Tensor::of(statement, dtype, &shape, binder)?;
            if let Role::Output { in_place_of } = statement.role {
                tensor.in_place_of = in_place_of
                    .and_then(|stage| self.stages[stage].input)
                    .map(|input| input.0);
                self.check_in_place(&tensor)
                    .map_err(|message| Error::new(span.clone(), message))?;
                self.output_stages.push(self.stages.len());
                self.outputs.push(tensor);
            } else {
                input = Some((self.inputs.len(), dtype));
                self.input_stages.push(self.stages.len());
                self.inputs.push(tensor);
            }
        }
        let kind = statement.kind();
        self.stages.push(Stage {
            name,
            span,
            shape,
            elements,
            kind,
            input,
            source,
            rounds,
            depends_on_seed,
            has_any,
            quota: 0,
            scaled_quota: 0,
            is_inexact: false,
            varied: None,
        });
        Ok(())
    }

    /// A recurrence that is only a scan becomes one, and has no rounds. In any other, the values
    /// read keep changing.
    fn share_reductions(&mut self, formula: &mut Expr, bounds: &[u64], rounds: &mut Option<u64>) {
        let Self {
            stages, sharing, ..
        } = self;
        if rounds.is_none() {
            return sharing.rewrite(formula, bounds, &|stage| {
                matches!(stages[stage].source, Source::Random(_))
            });
        }
        let first = stages
            .last()
            .and_then(Stage::formula)
            .map(|first| (stages.len() - 1, first));
        if let Some(scan) = first.and_then(|first| sharing.recurrence(first, formula, bounds)) {
            (*formula, *rounds) = (scan, None);
        }
    }

    fn check_room_for_recurrence(&self, statement: &Statement, elements: u64) -> Result<(), Error> {
        let earlier: u64 = self
            .stages
            .iter()
            .filter(|it| it.rounds.is_some())
            .map(|it| it.elements)
            .sum();
        if earlier + elements > MAX_RECURRENT_ELEMENTS {
            let (name, limit) = (&statement.name, MAX_RECURRENT_ELEMENTS.ilog2());
            let message = format!(
                "`{name}` takes the recurrences over 2^{limit} elements in all: use smaller sizes"
            );
            return Err(Error::new(statement.span.clone(), message));
        }
        Ok(())
    }

    fn source(
        &self,
        statement: &Statement,
        shape: &[u64],
        binder: &mut Binder,
    ) -> Result<Source, Error> {
        let refuse = |message| {
            Error::new(
                statement.span.clone(),
                format!("`{}` {message}", statement.name),
            )
        };
        let elements = product(shape.iter().copied());
        let dtype = || statement.dtype.expect("only an input has a fill");
        match &statement.body {
            Body::Formula(formula) => binder.formula(formula, shape).map(Source::Formula),
            Body::Literal(values) if values.len() as u64 != elements => Err(refuse(format!(
                "has {elements} elements: list that many values, not {}",
                values.len()
            ))),
            Body::Literal(values) => {
                let mut bytes = Vec::new();
                for value in values {
                    dtype().encode(binder.fitting_constant(value)?, &mut bytes);
                }
                Ok(Source::Literal(bytes))
            }
            Body::Random(random, parameters) => {
                let parameters = parameters
                    .iter()
                    .map(|it| binder.constant(it))
                    .collect::<Result<Vec<_>, _>>()?;
                let sampler = Sampler::new(*random, &parameters, dtype());
                let sampler =
                    sampler.map_err(|cause| refuse(format!("cannot be filled, since {cause}")))?;
                Ok(Source::Random(sampler.tabulated(
                    elements,
                    self.stages.iter().filter_map(Stage::sampler),
                )))
            }
        }
    }

    fn check_in_place(&self, output: &Tensor) -> Result<(), String> {
        match output.in_place_of.map(|input| &self.inputs[input]) {
            Some(input) if (input.dtype, &input.shape) != (output.dtype, &output.shape) => {
                Err(format!(
                    "`{}` is {}{:?}, but overwrites `{}`, which is {}{:?}: give both the same \
                     type and shape",
                    output.name, output.dtype, output.shape, input.name, input.dtype, input.shape
                ))
            }
            Some(input) if input.strides != output.strides => Err(format!(
                "`{}` overwrites `{}`: give both the same strides",
                output.name, input.name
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

/// A `select` whose condition is `any` still gives one of its sides, so its value does matter.
fn has_any(expr: &Expr, stages: &[Stage]) -> bool {
    let args = match expr.op {
        Op::Any => return true,
        Op::Read(stage) if stages[stage].has_any => return true,
        Op::Select => &expr.args[usize::from(expr.args[0].op == Op::Any)..],
        _ => &expr.args[..],
    };
    args.iter().any(|arg| has_any(arg, stages))
}
