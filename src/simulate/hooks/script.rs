//! The sandbox. Rhai is built without modules or a clock, and has no files or network of its own.

use std::sync::Arc;

use fastrand::Rng;
use parking_lot::Mutex;
use rhai::{AST, Array, CallFnOptions, Dynamic, Engine, EvalAltResult, FnAccess, Position, Scope};

use crate::diagnostic::{Code, Diagnostic};
use crate::source::{FileId, Sources, Span};

/// The most steps in one call of a hook.
const MOST_OPERATIONS: u64 = 1_000_000;
const MOST_CALL_DEPTH: usize = 64;
const MOST_ITEMS: usize = 100_000;
const MOST_TEXT_BYTES: usize = 1 << 20;

type Outcome<T> = Result<T, Box<EvalAltResult>>;

pub struct Script {
    engine: Engine,
    ast: AST,
    random: Arc<Mutex<Rng>>,
    sources: Sources,
    file: FileId,
}

impl Script {
    pub fn compile(sources: &Sources, file: FileId) -> Result<Script, Diagnostic> {
        let random = Arc::new(Mutex::new(Rng::with_seed(0)));
        let (engine, sources) = (sandbox(&random), sources.clone());
        let mut script = Script { engine, ast: AST::empty(), random, sources, file };
        script.ast = script.engine.compile(&script.sources.file(file).text).map_err(|error| {
            let span = script.span(error.position()).unwrap_or(Span::new(file, 0..0));
            Diagnostic::error(Code::Hook, format!("this is not Rhai: {}", error.err_type()))
                .at(span)
        })?;
        Ok(script)
    }

    /// The functions that are not private, sorted, each with its number of parameters.
    pub fn hooks(&self) -> Vec<(String, usize)> {
        let public = self.ast.iter_functions().filter(|it| it.access == FnAccess::Public);
        let named = public.filter(|it| !it.name.contains('$'));
        let mut hooks: Vec<_> = named.map(|it| (it.name.to_owned(), it.params.len())).collect();
        hooks.sort();
        hooks
    }

    pub fn call(
        &self,
        name: &str,
        arguments: Vec<Dynamic>,
        seed: u64,
    ) -> Result<Dynamic, Diagnostic> {
        self.random.lock().seed(seed);
        let (options, mut scope) = (CallFnOptions::new().eval_ast(false), Scope::new());
        let result =
            self.engine.call_fn_with_options(options, &mut scope, &self.ast, name, arguments);
        result.map_err(|error| {
            let cause = error.unwrap_inner();
            let message = match cause {
                EvalAltResult::ErrorTooManyOperations(_) => {
                    format!("the hook `{name}` takes more than {MOST_OPERATIONS} steps")
                }
                _ => format!("the hook `{name}` fails: {cause}"),
            };
            let span = self.span(cause.position()).unwrap_or_else(|| self.definition(name));
            Diagnostic::error(Code::Hook, message).at(span)
        })
    }

    /// The error for a result that does not fit.
    pub fn wrong(&self, name: &str, what: &str) -> Diagnostic {
        Diagnostic::error(Code::Hook, format!("the hook `{name}` gives {what}"))
            .at(self.definition(name))
    }

    pub fn definition(&self, name: &str) -> Span {
        let start = self.sources.file(self.file).text.find(&format!("fn {name}("));
        Span::new(self.file, start.map_or(0..0, |start| start..start + "fn ".len() + name.len()))
    }

    /// From a position to the end of its line.
    fn span(&self, position: Position) -> Option<Span> {
        let file = self.sources.file(self.file);
        let start = *file.line_starts().get(position.line()? - 1)?;
        let line = file.text[start..].lines().next()?;
        let (column, _) = line.char_indices().nth(position.position()? - 1)?;
        Some(Span::new(self.file, start + column..start + line.len()))
    }
}

fn sandbox(random: &Arc<Mutex<Rng>>) -> Engine {
    let mut engine = Engine::new();
    engine
        .set_max_operations(MOST_OPERATIONS)
        .set_max_call_levels(MOST_CALL_DEPTH)
        .set_max_expr_depths(128, 128)
        .set_max_array_size(MOST_ITEMS)
        .set_max_map_size(MOST_ITEMS)
        .set_max_string_size(MOST_TEXT_BYTES)
        .set_fail_on_invalid_map_property(true)
        .disable_symbol("eval")
        .on_print(|_| {})
        .on_debug(|_, _, _| {});
    // Waiting would get round the step limit.
    engine.register_fn("sleep", |_: i64| Outcome::<()>::Err("a hook may not sleep".into()));
    engine.register_fn("sleep", |_: f64| Outcome::<()>::Err("a hook may not sleep".into()));
    let (integers, reals) = (random.clone(), random.clone());
    engine.register_fn("random", move |low: i64, high: i64| match low <= high {
        true => Outcome::Ok(integers.lock().i64(low..=high)),
        false => Err("the range of `random` is empty".into()),
    });
    engine
        .register_fn("random", move |low: f64, high: f64| low + (high - low) * reals.lock().f64());
    engine.register_fn("at", |pairs: Array, key: Dynamic| {
        let (key, entries) = (format!("{key:?}"), pairs.into_iter().flat_map(Dynamic::into_array));
        let mut fitting = entries.filter(|it| it.len() == 2 && format!("{:?}", it[0]) == key);
        let value = fitting.next().and_then(|mut entry| entry.pop());
        value.map_or_else(|| Outcome::Err(format!("there is no entry for {key}").into()), Ok)
    });
    engine
}
