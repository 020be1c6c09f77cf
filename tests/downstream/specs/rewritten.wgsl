struct Counter { total: u32 }
struct Holder { Counter: u32, counters: array<Counter, 2> }

const UNIT_W = vec4u(vec3u(), 1u);

// `offsetof` is also the name of a C macro.
fn offsetof(n: u32) -> u32 { return n + 2u; }

// The skeleton has a function of this name too.
fn locate(n: u32) -> u32 { return 3u * n; }

fn triple(target_value: ptr<function, u32>) { *target_value *= 3u; }

fn pass_pointers(x: u32) -> u32 {
    var holder = Holder(x, array(Counter(1u), Counter(2u)));
    triple(&holder.Counter);
    triple(&holder.counters[x % 2u].total);
    return holder.Counter + 100u * holder.counters[0].total + 1000u * holder.counters[1].total;
}

fn continue_with_let(x: u32) -> u32 {
    var n = x;
    var total = 0u;
    loop {
        if n > 20u { break; }
        let before = n;
        let increment = offsetof(n);
        n++;
        continuing {
            n += increment;
            total += before;
        }
    }
    return 100u * n + total;
}

fn nest_continuing(x: u32) -> u32 {
    var n = 0u;
    loop {
        continuing {
            for (var count = 0u; count < x; count++) {
                if count == 1u { continue; }
                n += 2u;
            }
            break if n >= 10u;
        }
    }
    return n;
}

fn redeclare_in_loop(x: u32) -> u32 {
    var total = 0u;
    for (var count = 0u; count < x; count++) {
        var zero_initialized: array<u32, 2>;
        zero_initialized[count % 2u] += 5u;
        total += zero_initialized[0] + zero_initialized[1];
    }
    return total;
}

fn return_from_loop(x: u32) -> u32 {
    var n = x;
    loop {
        if n > 9u { return n; }
        n *= 2u;
    }
}

fn apply(x: u32, construct: u32) -> u32 {
    let float = bitcast<f32>(x);
    switch construct {
        case 0u { return pass_pointers(x); }
        case 1u { return continue_with_let(x); }
        case 2u { return nest_continuing(x); }
        case 3u { return redeclare_in_loop(x); }
        case 4u { return dot(UNIT_W * x, vec4u(1u, 2u, 3u, 4u)) + vec4u(vec3u(), 9u).y; }
        case 5u { return 9u / x + 100u * (9u % x); }
        case 6u { return bitcast<u32>(bitcast<i32>(x) / (bitcast<i32>(x) >> 31u)); }
        case 7u { return abs(x); }
        case 8u { return 1u << x; }
        case 9u { return bitcast<u32>(i32(float)); }
        case 10u { return u32(float); }
        case 11u { return u32(float != float); }
        case 12u { return return_from_loop(x); }
        default { return locate(x); }
    }
}
