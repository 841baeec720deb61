//! The stable error codes. A code keeps its meaning for ever; `docs/errors.md` lists them.

macro_rules! codes {
    ($($name:ident = $number:literal, $meaning:literal;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Code {
            $(#[doc = $meaning] $name = $number,)*
        }

        impl Code {
            pub const ALL: &[Code] = &[$(Code::$name,)*];

            pub fn meaning(self) -> &'static str {
                match self {
                    $(Code::$name => $meaning,)*
                }
            }
        }
    };
}

codes! {
    Unreadable = 1, "A file or folder cannot be read.";
    Unwritable = 2, "An output cannot be written.";
    Encoding = 3, "A file has bytes that are not text in its encoding.";
    UnknownNotation = 4, "An input is in no notation that statelift reads.";
    Configuration = 5, "A setting is malformed or names nothing in the specification.";
    Target = 6, "The machine to use is missing or ambiguous.";
    Limit = 7, "An input is past a stated limit.";
    Usage = 8, "The options do not fit the command or the input.";
    Internal = 9, "statelift itself failed on an input.";
    Snapshot = 10, "A snapshot is damaged, or in a later format.";
    Revision = 11, "git cannot give a revision.";
    Hook = 20, "A hook is malformed, fails, or gives a value of the wrong type.";
    Trace = 21, "A trace file is damaged, or in a later format.";
    Picture = 22, "A picture or its bindings are malformed.";
    Listen = 23, "The server cannot listen at an address.";
    Tool = 30, "A program that statelift runs is missing, or has failed.";

    Character = 100, "A character or literal is not part of the notation.";
    Syntax = 101, "The text does not follow the notation's grammar.";
    Unsupported = 102, "The construct is valid, but statelift does not handle it.";
    Brackets = 120, "Two operators stand together that need brackets to tell which goes first.";

    UnknownName = 200, "A name is not defined, or not visible here.";
    Duplicate = 201, "A name is defined twice.";
    Cycle = 202, "Definitions depend on each other in a circle.";
    MissingComponent = 203, "A module, machine, context or file that is referred to is absent.";
    Hidden = 210, "A definition of another module is not exported, not imported, or opaque.";
    Interface = 211, "An import or export does not agree with the definition.";
    StateAccess = 212, "State is read or changed where that is not allowed.";
    Misplaced = 213, "A name or construct has no meaning in this place.";
    Refinement = 220, "A component or event does not fit the one that it refines or uses.";
    Assignment = 221, "Something is assigned that cannot be, or is assigned twice at once.";

    TypeMismatch = 300, "A value cannot have the type that its place needs.";
    Arity = 301, "The number of arguments, fields or parameters is wrong.";
    Operand = 310, "An operator or construct is given the wrong kind of value.";
    NeverEqual = 311, "Values are compared or combined whose types have nothing in common.";
    NoField = 312, "A record has no such field, or a tuple no such position.";
    NeverMatches = 313, "A pattern can never match the value that it is given.";
    Returns = 314, "An operation returns a value where it must not, or none where it must.";
    Measure = 315, "A measure does not fit its function.";
    Untyped = 320, "Nothing determines the type of a name or expression.";

    Undefined = 400, "An expression has no value.";
    Axioms = 401, "No values of the constants satisfy the axioms.";
    NoStart = 402, "The machine has no initial state.";
    Undecided = 403, "A formula cannot be decided within the limits.";

    Inexpressible = 500, "The output language cannot express a construct.";
    Template = 501, "A template is malformed, or names data that its view lacks.";
}

impl std::fmt::Display for Code {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "E{:04}", *self as u16)
    }
}
