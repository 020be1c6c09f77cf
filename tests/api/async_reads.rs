//! Non-blocking reads and error checks.

use std::future::poll_fn;
use std::pin::pin;

use opsmith::{Error, ErrorKind, Order, Tensor};
use pollster::block_on;

use crate::{for_each_device, get_error_kind, make_arange, make_vector};

#[test]
fn async_read_returns_values_at_call_time_on_any_thread() {
    for_each_device(|device| {
        for row_count in [0, 3, 50_000] {
            let mut a = make_arange(&[row_count, 2], device)?;
            let (contiguous, transposed) = (a.to_vec_async::<i32>(), a.transpose(0, 1)?.to_vec_async::<i32>());
            let expected = (a.to_vec()?, a.transpose(0, 1)?.to_vec()?);
            drop(a.to_vec_async::<i32>());
            assert!(a.is_unique());
            a.copy_from(-1)?;
            let contiguous = std::thread::spawn(|| block_on(contiguous)).join().unwrap()?;
            assert_eq!((contiguous, block_on(transposed)?), expected);
        }
        assert_eq!(
            get_error_kind(block_on(make_arange(&[1], device)?.to_vec_async::<f32>())),
            ErrorKind::DTypeMismatch
        );
        Ok(())
    });
}

#[test]
fn verdict_resolves_without_blocking() {
    for_each_device(|device| {
        let select_element =
            |index: i32| make_arange(&[3], device)?.index_select(0, &make_vector(&[index], device)?)?.add(1);
        let (valid, invalid) = (select_element(2)?.verdict(), select_element(3)?);
        let error = Error::IndexOutOfBounds { op: "index_select", index: 3, size: 3 };
        assert_eq!(std::iter::repeat_with(|| valid.try_get()).flatten().next(), Some(Ok(())));
        assert_eq!(block_on(invalid.to_vec_async::<i32>()), Err(error.clone()));
        assert_eq!(block_on(select_element(3)?.verdict()), Err(error));
        Ok(())
    });
}

#[test]
fn pending_read_does_not_busy_poll() {
    for_each_device(|device| {
        let sorted = Tensor::rand(&[200_000], 1, device)?.sort(0, Order::Ascending)?;
        let (mut read, mut poll_count) = (pin!(sorted.to_vec_async::<f32>()), 0);
        let values = block_on(poll_fn(|context| {
            poll_count += 1;
            read.as_mut().poll(context)
        }))?;
        assert!(values.is_sorted() && poll_count <= 3, "the future was polled {poll_count} times");
        Ok(())
    });
}
