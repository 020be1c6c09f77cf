//! Plans a `compact`.

use opsmith_abi::params::Divisor;
use opsmith_abi::skeletons::compact::{Entry, FLAGS, Params, TILE_COUNTS, TILE_LEN};

use super::operands::Operands;
use super::space::Space;
use super::{Builtin, Command, Memory, Plan, Request};
use crate::core::layout::Layout;
use crate::core::shape::Shape;
use crate::{DType, Result};

/// Plans the stream compaction. With a `capacity`, there are two results: an output of `capacity` rows, padded with
/// zeros, and the number of selected elements, which may exceed `capacity`. Without a `capacity`, the host waits for
/// that number, and the only result is an output with one row per selected element.
pub fn plan(request: &Request<'_>) -> Result<Plan<Params>> {
    let (op, len) = (request.op, request.shape.elements());
    let (mut plan, tile_count) = (Plan::new(), len.div_ceil(TILE_LEN));
    let params = make_params(request)?;

    // A single tile's output is allocated at its maximum size, and `Command::Resize` shrinks it. With more tiles the
    // output starts empty, and `Command::Resize` reallocates it once the number of selected elements is known.
    let row_count = request.capacity.unwrap_or(if tile_count <= 1 { len } else { 0 });
    let sizes = [row_count].into_iter().chain(request.spec.outputs_coordinates.then_some(request.shape.len()));
    let memory = if request.capacity.is_some() { Memory::Zeroed } else { Memory::Uninitialized };
    let output = plan.allocate(Layout::dense(Shape::collect(op, sizes)?), request.output_dtypes[0], memory);
    plan.results.push(output);

    if tile_count <= 1 {
        let count = match request.capacity {
            // The kernel stores the count as a `u32` in the low word of this `i64`, and the high word stays zero.
            Some(_) => plan.allocate(Layout::SCALAR, DType::I64, Memory::Zeroed),
            None => plan.allocate(Layout::dense(Shape::new(op, &[2])?), DType::U32, Memory::MappedHost),
        };
        plan.launch(Entry::SingleWorkgroup, tile_count, &params).bind_scratch(&TILE_COUNTS, Some(count));
        match request.capacity {
            Some(_) => plan.results.push(count),
            None if len > 0 => plan.commands.push(Command::Resize { tensor: output, count, count_index: 0 }),
            None => {}
        }
        return Ok(plan);
    }

    let flags = Some(plan.allocate_dense(Shape::new(op, &[tile_count * TILE_LEN / 32])?, DType::U32));
    let counts_layout = Layout::dense(Shape::new(op, &[tile_count])?);
    let tile_counts = plan.allocate(counts_layout, DType::U32, Memory::Uninitialized);
    plan.launch(Entry::FlagTiles, tile_count, &params)
        .bind_scratch(&FLAGS, flags)
        .bind_scratch(&TILE_COUNTS, Some(tile_counts));

    let tile_ends = plan.call(Builtin::PrefixSum, tile_counts, counts_layout);
    if request.capacity.is_none() {
        plan.commands.push(Command::Resize { tensor: output, count: tile_ends, count_index: tile_count - 1 });
    }
    plan.launch(Entry::WriteSelected, tile_count, &params)
        .bind_scratch(&FLAGS, flags)
        .bind_scratch(&TILE_COUNTS, Some(tile_ends));
    if request.capacity.is_some() {
        let count =
            plan.call(Builtin::Cast(DType::I64), tile_ends, Layout { offset: tile_count - 1, ..Layout::SCALAR });
        plan.results.push(count);
    }
    Ok(plan)
}

fn make_params(request: &Request<'_>) -> Result<Params> {
    let (operands, shape) = (Operands::new(request, None)?, &request.shape);
    let mut params = Params::default();
    if shape.elements() > 0 {
        Space::new(shape, &operands).write(&mut params.space);
        params.sizes.iter_mut().zip(shape.iter()).for_each(|(divisor, &size)| *divisor = Divisor::new(size));
        (params.rank, params.rank_divisor) = (shape.len() as u32, Divisor::new(shape.len().max(1)));
        params.capacity = request.capacity.unwrap_or(shape.elements()) as u32;
    }
    Ok(params)
}

#[cfg(test)]
mod tests;
