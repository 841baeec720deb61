//! The routines of IO, MATH and VDMUtil that cannot be written in VDM.

use super::build::{self, binary, unary};
use crate::model::{BinaryOp, Builtin, Expr, ExprKind as K, UnaryOp, Value};
use crate::source::Span;

pub fn body(module: &str, name: &str, arguments: Vec<Expr>, span: Span) -> Option<Expr> {
    let builtin = |builtin, arguments| Expr::new(K::Builtin(builtin, arguments), span);
    let print = |arguments| builtin(Builtin::Print, arguments);
    let succeed = |action| build::block(vec![action, Expr::boolean(true, span)], span);
    let text = |text| Expr::literal(Value::string(text), span);
    let function = match (module, name, &arguments[..]) {
        ("IO", "print", _) => Builtin::Print,
        ("IO", "println", [value]) => return Some(print(vec![value.clone(), text("\n")])),
        ("IO", "echo", _) => return Some(succeed(print(arguments))),
        ("IO", "writeval", _) => {
            return Some(succeed(print(vec![builtin(Builtin::Show, arguments)])));
        }
        ("IO", "fecho", [file, content, _]) => {
            let is_console = binary(BinaryOp::Equal, file, &text(""));
            let echo = succeed(print(vec![content.clone()]));
            return Some(build::conditional(is_console, echo, no_files(name, span), span));
        }
        ("IO", "fwriteval" | "freadval" | "ferror", _) => return Some(no_files(name, span)),
        ("MATH", "sin", _) => Builtin::Sin,
        ("MATH", "cos", _) => Builtin::Cos,
        ("MATH", "tan", _) => Builtin::Tan,
        ("MATH", "asin", _) => Builtin::Asin,
        ("MATH", "acos", _) => Builtin::Acos,
        ("MATH", "atan", _) => Builtin::Atan,
        ("MATH", "sqrt", _) => Builtin::Sqrt,
        ("MATH", "exp", _) => Builtin::Exp,
        ("MATH", "ln", _) => Builtin::Ln,
        ("MATH", "log", _) => Builtin::Log10,
        ("VDMUtil", "set2seq", [set]) => return Some(unary(UnaryOp::Sorted, set)),
        ("VDMUtil", "val2seq_of_char", _) => Builtin::Show,
        ("VDMUtil", "seq_of_char2val_", _) => Builtin::Read,
        _ => return None,
    };
    Some(builtin(function, arguments))
}

fn no_files(name: &str, span: Span) -> Expr {
    Expr::new(K::Unspecified(format!("IO`{name} needs a file, and statelift opens none")), span)
}
