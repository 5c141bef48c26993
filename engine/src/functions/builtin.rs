//! DataFusion's functions, held to our types: no text passes for a number, and no value changes on the way in or out.

use std::sync::Arc;

use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::common::ScalarValue;
use datafusion::config::ConfigOptions;
use datafusion::error::DataFusionError;
use datafusion::logical_expr::type_coercion::functions::{UDFCoercionExt, fields_with_udf};
use datafusion::logical_expr::{ColumnarValue, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF, Volatility};
use thalweg_connectors::types::{from_arrow, to_arrow};
use thalweg_connectors::value::{Rounding, convert};
use thalweg_dsl::{Code, Diagnostic, Span, Type};

use super::Call;
use crate::bind::Operand;
use crate::compile::{Checked, all};
use crate::expression::convert::common_type;
use crate::expression::{Expression, Faults, Kernel};

fn functions() -> impl Iterator<Item = Arc<ScalarUDF>> {
    let families =
        [datafusion::functions::all_default_functions, datafusion::functions_nested::all_default_nested_functions];
    families.into_iter().flat_map(|family| family())
}

pub fn find(name: &str) -> Option<Arc<ScalarUDF>> {
    functions().find(|function| function.name() == name || function.aliases().iter().any(|alias| alias == name))
}

pub fn names() -> impl Iterator<Item = String> {
    functions().map(|function| function.name().to_owned())
}

pub fn bind(call: &Call) -> Checked<Expression> {
    let function = find(call.name).ok_or_else(|| crate::bind::unsupported(call.span))?;
    let (arguments, fields) = coerce(call.name, &*function, &call.arguments, call.span)?;
    let constant = |(value, ty): &(Expression, DataType)| {
        ScalarValue::try_from_array(value.as_constant()?, 0).ok()?.cast_to(ty).ok()
    };
    let constants: Vec<Option<ScalarValue>> = arguments.iter().map(constant).collect();
    let scalar_arguments: Vec<_> = constants.iter().map(Option::as_ref).collect();
    let returned =
        function.return_field_from_args(ReturnFieldArgs { arg_fields: &fields, scalar_arguments: &scalar_arguments });
    let return_field = returned.map_err(|error| refused(call.name, &error, call.span))?;
    let ty = result_type(call.name, Ok(return_field.clone()), call.span)?;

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
        let values = function.invoke_with_args(ScalarFunctionArgs {
            args: fields.iter().enumerate().map(typed).collect::<Result<_, DataFusionError>>()?,
            arg_fields: fields.clone(),
            number_rows: arguments.rows(),
            return_field: return_field.clone(),
            config_options: config_options.clone(),
        })?;
        Faults::check(convert(&values.into_array(arguments.rows())?, &returns, Rounding::Refuse))
    });
    Ok(Kernel { volatile, ..kernel }.apply(arguments.into_iter().map(|(value, _)| value).collect::<Vec<_>>(), ty))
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
        let value = if wanted.is_text() && !own.is_text() && !argument.untyped && name.starts_with("concat") {
            argument.value.convert(&Type::Text)
        } else if own.is_nested() && common_type(own, &wanted).is_none() {
            argument.value.clone()
        } else {
            argument.expect(&wanted)?
        };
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
