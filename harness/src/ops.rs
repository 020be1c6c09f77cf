//! Maps op names to calls of the public API.

use std::cell::RefCell;

use anyhow::{Result, bail};
use opsmith::{Device, Distinct, Order, PadMode, Reduce, Reduction, Side, Tensor};

use crate::case::{Args, Case, TensorMap};
use crate::host::HostTensor;

/// A call with its arguments already parsed, so that a benchmark times only the op.
pub type PreparedCall<'a> = Box<dyn Fn() -> opsmith::Result<Vec<Tensor>> + 'a>;

/// Looks up `op` by name, and parses its arguments.
pub fn prepare<'a>(
    op: &str,
    inputs: &'a TensorMap<Tensor>,
    args: &Args,
    device: &'a Device,
) -> Result<PreparedCall<'a>> {
    /// Binds the tensors, then the arguments (by name, unless they have a value), and wraps the call.
    macro_rules! call {
        ($($tensor:ident)*; $($arg:ident $(: $ty:ty)? $(= $value:expr)?),* => $call:expr) => {{
            $(let $tensor = inputs.get_required(stringify!($tensor))?;)*
            $(let $arg $(: $ty)? = call!(@value $arg $($value)?);)*
            Box::new(move || $call.map(IntoOutputs::into_outputs))
        }};
        (@value $arg:ident) => { args.get(stringify!($arg))? };
        (@value $arg:ident $value:expr) => { $value };
    }
    /// Reduces along `dim`, or over all elements if there is no `dim` argument.
    macro_rules! reduction {
        ($dim_method:ident, $all_method:ident) => {
            match args.get::<Option<isize>>("dim")? {
                Some(_) => call!(a; dim, keepdim => a.$dim_method(dim, keepdim)),
                None => call!(a; => a.$all_method()),
            }
        };
    }
    Ok(match op {
        "where_cond" => call!(cond x y; => cond.where_cond(x, y)),
        "cast" => call!(a; dtype = args.get_dtype()? => a.cast(dtype)),
        "contiguous" => call!(a; => a.contiguous()),
        "full" => call!(; shape: Vec<usize>, value = args.get_scalar("value")?, dtype = args.get_dtype()? => {
            Tensor::full(&shape, value, dtype, device)
        }),

        "add" => call!(a b; => a.add(b)),
        "sub" => call!(a b; => a.sub(b)),
        "mul" => call!(a b; => a.mul(b)),
        "div" => call!(a b; => a.div(b)),
        "minimum" => call!(a b; => a.minimum(b)),
        "maximum" => call!(a b; => a.maximum(b)),
        "eq" => call!(a b; => a.eq(b)),
        "ne" => call!(a b; => a.ne(b)),
        "lt" => call!(a b; => a.lt(b)),
        "le" => call!(a b; => a.le(b)),
        "gt" => call!(a b; => a.gt(b)),
        "ge" => call!(a b; => a.ge(b)),
        "logical_and" => call!(a b; => a.logical_and(b)),
        "logical_or" => call!(a b; => a.logical_or(b)),
        "logical_not" => call!(a; => a.logical_not()),
        "neg" => call!(a; => a.neg()),
        "abs" => call!(a; => a.abs()),
        "exp" => call!(a; => a.exp()),
        "log" => call!(a; => a.log()),
        "tanh" => call!(a; => a.tanh()),
        "sqrt" => call!(a; => a.sqrt()),

        "floor" => call!(a; => a.floor()),
        "sigmoid" => call!(a; => a.sigmoid()),
        "isnan" => call!(a; => a.isnan()),
        "floor_div" => call!(a b; => a.floor_div(b)),
        "rem" => call!(a b; => a.rem(b)),
        "bit_and" => call!(a b; => a.bit_and(b)),
        "bit_or" => call!(a b; => a.bit_or(b)),
        "bit_xor" => call!(a b; => a.bit_xor(b)),
        "shl" => call!(a b; => a.shl(b)),
        "shr" => call!(a b; => a.shr(b)),
        "clamp" => call!(a low high; => a.clamp(low, high)),
        "arange" => {
            call!(; start = args.get_scalar("start")?, end = args.get_scalar("end")?, step = args.get_scalar("step")?,
                dtype = args.get_dtype()? => {
                Tensor::arange(start, end, step, dtype, device)
            })
        }
        "rand" => call!(; shape: Vec<usize>, seed => Tensor::rand(&shape, seed, device)),
        "multinomial" => call!(a; seed => a.multinomial(seed)),
        "softmax" => call!(a; dim => a.softmax(dim)),
        "index_select" => call!(a indices; dim => a.index_select(dim, indices)),
        "index_put" => call!(a indices src; dim => a.index_put(dim, indices, src)),
        "index_add" => call!(a indices src; dim => a.index_add(dim, indices, src)),
        "gather" => call!(a indices; dim => a.gather(dim, indices)),
        "scatter" => call!(a indices src; dim => a.scatter(dim, indices, src)),
        "scatter_reduce" => {
            call!(a indices src; dim, reduction = parse_reduction(args)? => {
                a.scatter_reduce(dim, indices, src, reduction)
            })
        }
        "gather_nd" => call!(a indices; => a.gather_nd(indices)),
        "scatter_nd" => call!(a indices src; => a.scatter_nd(indices, src)),
        "embedding_lookup" => call!(table indices; => table.embedding_lookup(indices)),
        "slice_assign" => call!(a src; dim, start => a.slice_assign(dim, start, src)),
        "slice_assign_mut" => call!(a src; dim, start, target: RefCell<Tensor> = a.clone().into() => {
            // The first call copies the input. Later calls write in place if the previous result was dropped.
            let mut target = target.borrow_mut();
            target.slice_assign_mut(dim, start, src).map(|()| target.clone())
        }),
        "copy_from" => call!(a src; => {
            let mut target = opsmith::kernel::clone_for_write("copy_from", a)?;
            target.copy_from(src).map(|()| target)
        }),
        "bincount" => call!(a; weights = inputs.get_optional("weights"), minlength => a.bincount(weights, minlength)),
        "masked_fill" => call!(a mask; value = args.get_scalar("value")? => a.masked_fill(mask, value)),

        "cat" => call!(; tensors = inputs.get_list("tensors"), dim => Tensor::cat(tensors, dim)),
        "stack" => call!(; tensors = inputs.get_list("tensors"), dim => Tensor::stack(tensors, dim)),
        "split" => call!(a; size, dim => a.split(size, dim)),
        "chunk" => call!(a; chunks, dim => a.chunk(chunks, dim)),
        "unfold" => call!(a; dim, size, step => a.unfold(dim, size, step)),
        "repeat" => call!(a; repeats: Vec<usize> => a.repeat(&repeats)),
        "repeat_interleave" => call!(a; repeats, dim: Option<isize> => a.repeat_interleave(repeats, dim)),
        "pad" => call!(a; padding: Vec<usize>, mode = parse_pad_mode(args)? => a.pad(&padding, mode)),
        "roll" => call!(a; shift, dim => a.roll(shift, dim)),
        "flip" => call!(a; dims: Vec<isize> => a.flip(&dims)),

        "sort" => call!(a; dim, order = to_order(args.get("descending")?) => a.sort(dim, order)),
        "argsort" => call!(a; dim, order = to_order(args.get("descending")?) => a.argsort(dim, order)),
        "sort_with_indices" => {
            call!(a; dim, order = to_order(args.get("descending")?) => a.sort_with_indices(dim, order))
        }
        "sort_by_key" => {
            call!(a values; dim, order = to_order(args.get("descending")?) => a.sort_by_key(values, dim, order))
        }
        "topk" => call!(a; k, dim, order = to_order(args.get("largest")?) => a.topk(k, dim, order)),
        "unique" => call!(a; => a.unique()),
        "unique_with_counts" => call!(a; => a.unique_with_counts()),
        "unique_consecutive" => call!(a; => a.unique_consecutive()),
        "searchsorted" => {
            call!(sorted values; right => sorted.searchsorted(values, if right { Side::Right } else { Side::Left }))
        }
        "nonzero" => call!(a; => a.nonzero()),
        "masked_select" => call!(a mask; => a.masked_select(mask)),
        "cumsum" => call!(a; dim => a.cumsum(dim)),
        "wrapping_cumsum" => call!(a; dim => a.wrapping_cumsum(dim)),
        "sum" => reduction!(sum, sum_all),
        "min" => reduction!(min, min_all),
        "max" => reduction!(max, max_all),
        "argmin" => reduction!(argmin, argmin_all),
        "argmax" => reduction!(argmax, argmax_all),
        "mean" => reduction!(mean, mean_all),
        "any" => reduction!(any, any_all),
        "all" => reduction!(all, all_all),
        "count_nonzero" => reduction!(count_nonzero, count_nonzero_all),
        "segment_reduce" => call!(a offsets; reduce = parse_reduce(args)? => a.segment_reduce(offsets, reduce)),
        "repeat_interleave_by" => call!(a counts; dim: Option<isize> => a.repeat_interleave_by(counts, dim)),
        "nonzero_static" => call!(a; capacity => a.nonzero_static(capacity)),
        "bincount_static" => {
            call!(a; weights = inputs.get_optional("weights"), length => a.bincount_static(weights, length))
        }
        _ => bail!("unknown op `{op}`"),
    })
}

fn to_order(is_descending: bool) -> Order {
    if is_descending { Order::Descending } else { Order::Ascending }
}

pub(crate) fn parse_reduce(args: &Args) -> Result<Reduce> {
    Ok(match args.get::<String>("reduce")?.as_str() {
        "sum" => Reduce::Sum,
        "prod" => Reduce::Prod,
        "mean" => Reduce::Mean,
        "min" => Reduce::Min,
        "max" => Reduce::Max,
        other => bail!("unknown reduction `{other}`"),
    })
}

pub(crate) fn parse_reduction(args: &Args) -> Result<Reduction> {
    Ok(Reduction { reduce: parse_reduce(args)?, include_self: args.get("include_self")? })
}

pub(crate) fn parse_pad_mode(args: &Args) -> Result<PadMode> {
    Ok(match args.get::<Option<String>>("mode")?.as_deref() {
        None | Some("constant") => PadMode::Constant(args.get_scalar("value")?),
        Some("reflect") => PadMode::Reflect,
        Some("replicate") => PadMode::Replicate,
        Some("circular") => PadMode::Circular,
        Some(other) => bail!("unknown pad mode `{other}`"),
    })
}

trait IntoOutputs {
    fn into_outputs(self) -> Vec<Tensor>;
}

impl IntoOutputs for Tensor {
    fn into_outputs(self) -> Vec<Tensor> {
        vec![self]
    }
}

impl IntoOutputs for (Tensor, Tensor) {
    fn into_outputs(self) -> Vec<Tensor> {
        vec![self.0, self.1]
    }
}

impl IntoOutputs for Distinct {
    fn into_outputs(self) -> Vec<Tensor> {
        vec![self.values, self.inverse, self.counts]
    }
}

impl IntoOutputs for Vec<Tensor> {
    fn into_outputs(self) -> Vec<Tensor> {
        self
    }
}

/// Runs a case on a device and reads its outputs. The outer error comes from the harness, the inner from the op.
pub fn run(case: &Case, device: &Device) -> Result<opsmith::Result<Vec<HostTensor>>> {
    let inputs = case.inputs.try_map(|input| input.upload(device))?;
    let call = prepare(&case.op, &inputs, &case.args, device)?;
    Ok(call().and_then(|outputs| outputs.iter().map(HostTensor::read).collect()))
}
