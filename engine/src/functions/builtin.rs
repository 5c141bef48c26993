//! DataFusion's functions, held to our types: no text passes for a number, and no value changes on the way in or out.

use std::sync::{Arc, LazyLock};

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DataType, Field, FieldRef, Float64Type};
use datafusion::common::ScalarValue;
use datafusion::config::ConfigOptions;
use datafusion::error::DataFusionError;
use datafusion::logical_expr::type_coercion::functions::{UDFCoercionExt, fields_with_udf};
use datafusion::logical_expr::{ColumnarValue, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF, Volatility};
use thalweg_connectors::types::{from_arrow, to_arrow};
use thalweg_connectors::value::{Rounding, convert, text_at};
use thalweg_dsl::{Code, Diagnostic, Span, Type, same_name};

use super::Call;
use super::numbers::NO_NUMBER;
use crate::expression::{Expression, Faults, Kernel};
use crate::mistakes::{Checked, all};
use crate::typing::{Operand, unify};

/// What is done to the arguments before DataFusion sees them.
#[derive(Clone, Copy, PartialEq)]
enum Takes {
    AsGiven,
    /// A text or list, then constants that can be tried on any other.
    Settings,
    /// A list, then positions in it.
    Positions,
    Doubles,
    Integers,
    /// Any values, in our spelling.
    Spellings,
    OneType,
    /// A list, and items or lists that are brought to one type with it.
    Items,
    /// Lists that are computed in floats, and so must not be exact.
    Vectors,
}

/// The functions that were found sound. The rest lose digits, work only in DataFusion's planner, or allocate without bound.
const OFFERED: &[(Takes, &str)] = &[
    (
        Takes::AsGiven,
        "array_any_value array_compact array_dims array_distinct array_max array_min array_ndims array_pop_back \
         array_pop_front array_reverse arrays_zip bit_length cardinality contains empty ends_with find_in_set flatten \
         levenshtein map map_entries map_extract map_keys map_values md5 named_struct octet_length overlay pi random \
         reverse sha224 sha256 sha384 sha512 starts_with string_to_array strpos struct substr_index uuid",
    ),
    (Takes::Settings, "array_sort digest encode regexp_count regexp_instr regexp_match split_part"),
    (Takes::Positions, "array_element array_length array_slice"),
    (
        Takes::Doubles,
        "acos acosh asin asinh atan atan2 atanh cbrt cos cosh cot degrees exp isnan iszero ln log10 log2 nanvl \
         radians sin sinh sqrt tan tanh",
    ),
    (Takes::Integers, "chr factorial gcd lcm to_hex"),
    (Takes::Spellings, "array_to_string concat concat_ws"),
    (Takes::OneType, "array_concat array_except array_has_all array_has_any array_intersect array_union make_array"),
    (
        Takes::Items,
        "array_append array_has array_position array_positions array_prepend array_remove array_remove_all \
         array_remove_n array_replace array_replace_all array_replace_n",
    ),
    (
        Takes::Vectors,
        "array_add array_avg array_distance array_normalize array_product array_scale array_subtract cosine_distance \
         inner_product",
    ),
];

/// The names of DataFusion's functions that expressions have beside ours.
pub fn datafusion_functions() -> impl Iterator<Item = &'static str> {
    OFFERED.iter().flat_map(|(_, names)| names.split(' '))
}

fn find(name: &str) -> Option<&'static Arc<ScalarUDF>> {
    static FAMILIES: [LazyLock<Vec<Arc<ScalarUDF>>>; 2] = [
        LazyLock::new(datafusion::functions::all_default_functions),
        LazyLock::new(datafusion::functions_nested::all_default_nested_functions),
    ];
    let mut functions = FAMILIES.iter().flat_map(|family| family.iter());
    functions.find(|function| function.name() == name || function.aliases().iter().any(|alias| alias == name))
}

fn takes(name: &str) -> Option<Takes> {
    let own = find(name)?.name();
    OFFERED.iter().find(|(_, names)| names.split(' ').any(|offered| offered == own)).map(|(takes, _)| *takes)
}

pub fn exists(name: &str) -> bool {
    takes(name).is_some()
}

pub fn bind(call: &Call) -> Checked<Expression> {
    let takes = takes(call.name).ok_or_else(|| crate::typing::unsupported(call.span))?;
    let each = |prepare: &dyn Fn(usize) -> Checked<Expression>| all((0..call.arguments.len()).map(prepare));
    let values = match takes {
        Takes::AsGiven => return bind_operands(call, &call.arguments),
        Takes::Settings => return try_settings(call).and_then(|()| bind_operands(call, &call.arguments)),
        Takes::Items => return bind_operands(call, &with_items(call)?),
        Takes::Positions => {
            each(&|index| if index == 0 { Ok(call.arguments[0].value.clone()) } else { position(call, index) })?
        }
        Takes::OneType => unify(&call.arguments)?,
        Takes::Doubles => each(&|index| call.double(index))?,
        Takes::Integers => each(&|index| Ok(call.integer(index)?.convert(&Type::BigInt)))?,
        Takes::Spellings => each(&|index| {
            let value = &call.arguments[index].value;
            let is_joined = matches!(value.ty, Type::List(_)) && !call.name.starts_with("concat");
            Ok(value.convert(&if is_joined { Type::List(Box::new(Type::Text)) } else { Type::Text }))
        })?,
        Takes::Vectors => each(&|index| match &call.arguments[index].value {
            list if matches!(&list.ty, Type::List(item) if item.is_float()) => Ok(list.clone()),
            number if number.ty.is_number() => call.double(index),
            other => {
                Err(call.error_at(index, format!("a list of floats is needed here, but this is {}", other.ty)).into())
            }
        })?,
    };
    bind_to(call, values)
}

/// Calls DataFusion's function of this name with these values in place of the arguments.
pub fn bind_to(call: &Call, values: Vec<Expression>) -> Checked<Expression> {
    let operand = |(value, written): (_, &Operand)| Operand { value, span: written.span.clone(), untyped: false };
    bind_operands(call, &values.into_iter().zip(&call.arguments).map(operand).collect::<Vec<_>>())
}

/// DataFusion's arithmetic on positions is unchecked, and safe for those of 32 bits.
fn position(call: &Call, index: usize) -> Checked<Expression> {
    Ok(call.integer(index)?.convert(&Type::Int))
}

/// Finds a bad regular expression or name of an algorithm before any row does.
fn try_settings(call: &Call) -> Checked<()> {
    let [first, settings @ ..] = &call.arguments[..] else { return Ok(()) };
    let mut sample = Operand { value: Expression::text("a"), ..first.clone() };
    if first.value.ty.is_nested() {
        sample = Operand { value: bind_operands(&call.renamed("make_array"), &[sample])?, ..first.clone() };
    }
    let tried = bind_operands(call, &[std::slice::from_ref(&sample), settings].concat());
    match tried
        .ok()
        .filter(|_| settings.iter().all(|setting| setting.value.as_constant().is_some()))
        .map(|tried| tried.value())
    {
        Some(Err(crate::Error::Failed { cause, .. })) => {
            Err(call.error(format!("`{}` does not take these arguments", call.name)).help(cause).into())
        }
        _ => Ok(()),
    }
}

/// Left to itself, DataFusion would compare text with numbers, and timestamps in nanoseconds.
fn with_items(call: &Call) -> Checked<Vec<Operand>> {
    let own = find(call.name).map_or("", |function| function.name());
    let (list, items) = match own {
        "array_prepend" => (1, 0..1),
        _ => (0, 1..if own.starts_with("array_replace") { 3 } else { 2 }),
    };
    let mut operands = call.arguments.clone();
    for (index, operand) in operands.iter_mut().enumerate().skip(items.end.max(2)) {
        (operand.value, operand.untyped) = (position(call, index)?, false);
    }
    if let (Some(Operand { value: Expression { ty: Type::List(item), .. }, span, .. }), Some(given)) =
        (call.arguments.get(list), call.arguments.get(items.clone()))
    {
        let sample = Operand { value: Expression::null(item), span: span.clone(), untyped: false };
        let values = unify(&[std::slice::from_ref(&sample), given].concat())?;
        let listed = Type::List(Box::new(values[0].ty.clone()));
        let whole = &call.arguments[list].value;
        operands[list].value =
            whole.cast(&listed, if values[0].ty.is_float() { Rounding::HalfAwayFromZero } else { Rounding::Refuse });
        for (operand, value) in operands[items].iter_mut().zip(&values[1..]) {
            (operand.value, operand.untyped) = (value.clone(), false);
        }
    }
    Ok(operands)
}

fn bind_operands(call: &Call, operands: &[Operand]) -> Checked<Expression> {
    let function = find(call.name).ok_or_else(|| crate::typing::unsupported(call.span))?;
    let (arguments, fields) = coerce(call.name, &**function, operands, call.span)?;
    let constant = |(value, ty): &(Expression, DataType)| {
        ScalarValue::try_from_array(value.as_constant()?, 0).ok()?.cast_to(ty).ok()
    };
    let constants: Vec<Option<ScalarValue>> = arguments.iter().map(constant).collect();
    let scalar_arguments: Vec<_> = constants.iter().map(Option::as_ref).collect();
    let returned =
        function.return_field_from_args(ReturnFieldArgs { arg_fields: &fields, scalar_arguments: &scalar_arguments });
    let return_field = returned.map_err(|error| refused(call.name, &error, call.span))?;
    let ty = result_type(call.name, Ok(return_field.clone()), call.span)?;
    if let Type::Struct(fields) = &ty
        && let Some((_, again)) = fields
            .iter()
            .enumerate()
            .find(|(at, field)| fields[..*at].iter().any(|other| same_name(&other.name, &field.name)))
    {
        return Err(call.error(format!("the field `{}` is named twice", again.name)).into());
    }

    let volatile = function.signature().volatility == Volatility::Volatile;
    let (config_options, returns) = (Arc::new(ConfigOptions::default()), ty.clone());
    let kernel = Kernel::fallible(call.name, move |arguments| {
        let typed = |(index, field): (usize, &FieldRef)| match &constants[index] {
            Some(constant) => Ok(ColumnarValue::Scalar(constant.clone())),
            None => {
                let checked = CastOptions { safe: false, ..CastOptions::default() };
                Ok(cast_with_options(&arguments.array(index)?, field.data_type(), &checked)?.into())
            }
        };
        let given: Vec<ColumnarValue> = fields.iter().enumerate().map(typed).collect::<Result<_, DataFusionError>>()?;
        let values = function.invoke_with_args(ScalarFunctionArgs {
            args: given.clone(),
            arg_fields: fields.clone(),
            number_rows: arguments.rows(),
            return_field: return_field.clone(),
            config_options: config_options.clone(),
        })?;
        let values = Faults::check(convert(&values.into_array(arguments.rows())?, &returns, Rounding::Refuse))?;
        finite(values, &given)
    });
    Ok(Kernel { volatile, ..kernel }.apply(arguments.into_iter().map(|(value, _)| value).collect::<Vec<_>>(), ty))
}

/// Infinity and NaN pass through, but finite numbers never make them.
fn finite(values: ArrayRef, given: &[ColumnarValue]) -> Result<ArrayRef, DataFusionError> {
    let mut faults = Faults::new(values.len());
    if let Some(results) = values.as_primitive_opt::<Float64Type>()
        && !results.values().iter().fold(true, |all, result| all & result.is_finite())
    {
        let given = given.iter().map(|given| given.to_array(values.len())).collect::<Result<Vec<_>, _>>()?;
        let doubles: Option<Vec<_>> = given.iter().map(|given| given.as_primitive_opt::<Float64Type>()).collect();
        for row in (0..values.len()).filter(|row| results.is_valid(*row) && !results.value(*row).is_finite()) {
            if doubles.as_ref().is_some_and(|doubles| doubles.iter().all(|given| given.value(row).is_finite())) {
                faults.push(row, given.first().and_then(|first| text_at(first, row)), NO_NUMBER);
            }
        }
    }
    faults.or(values)
}

type Coerced = (Vec<(Expression, DataType)>, Vec<FieldRef>);

/// The arguments, each with the Arrow type in which the function takes it.
pub fn coerce(name: &str, function: &impl UDFCoercionExt, arguments: &[Operand], span: &Span) -> Checked<Coerced> {
    let given = |argument: &Operand| {
        let ty = if argument.is_untyped_null() { DataType::Null } else { to_arrow(&argument.value.ty) };
        Arc::new(Field::new("", ty, true))
    };
    let fields = fields_with_udf(&arguments.iter().map(given).collect::<Vec<_>>(), function).map_err(|_| {
        let types: Vec<String> = arguments.iter().map(|argument| argument.value.ty.to_string()).collect();
        let error =
            Diagnostic::error(Code::BadArgument, span, format!("`{name}` does not take ({})", types.join(", ")));
        error.help("check the arguments' number and order, or `cast` one")
    })?;
    let typed = arguments.iter().zip(&fields).map(|(argument, field)| {
        let (own, wanted) = (&argument.value.ty, from_arrow(field.data_type()).unwrap_or(Type::Text));
        // Text stands for its own bytes here, not for hexadecimal digits.
        let is_stored_so =
            own.is_nested() && to_arrow(own) == to_arrow(&wanted) || own.is_text() && wanted == Type::Binary;
        let value = if is_stored_so { argument.value.clone() } else { argument.expect(&wanted)? };
        Ok((value, field.data_type().clone()))
    });
    Ok((all(typed)?, fields))
}

pub fn result_type(name: &str, returned: Result<FieldRef, DataFusionError>, span: &Span) -> Checked<Type> {
    let field = returned.map_err(|error| refused(name, &error, span))?;
    let ty = if *field.data_type() == DataType::UInt64 { Some(Type::BigInt) } else { from_arrow(field.data_type()) };
    ty.ok_or_else(|| {
        Diagnostic::error(Code::Unsupported, span, format!("`{name}` gives a type that Thalweg lacks")).into()
    })
}

fn refused(name: &str, error: &DataFusionError, span: &Span) -> Diagnostic {
    Diagnostic::error(Code::BadArgument, span, format!("`{name}` does not take these arguments"))
        .help(error.strip_backtrace())
}
