{# Converts between two dtype variables by the rules of `cast`. An `as = "value"` operand has its compute dtype. #}
{% set src = from.compute %}
{% set dst = to.compute %}
{% set src_is_value = from.representation == "value" %}
{% set dst_is_value = to.representation == "value" %}
{# A float narrower than `f32` is rounded again when it is stored, so the first rounding is to odd. #}
{% set rounds_again = to.stored.width < 4 %}

fn {{ name }}(x: {{ from.name }}) -> {{ to.name }} {
{% if src.name == dst.name and src_is_value == dst_is_value %}
    return x;
{% else %}
    {% if not src_is_value or src.name == "u32" %}
        {% set bits = "x" %}
    {% elif src.width == 4 %}
        {% set bits = "bitcast<u32>(x)" %}
    {% else %}
        {% set bits = from.name ~ "_encode(x)" %}
    {% endif %}

    {# Widens `x` to the 32-bit or 64-bit type of the same kind. #}
    {% if src.name == dst.name or dst.kind == "bool" %}
    {% elif src.width == 8 or src.kind == "unsigned" %}
        let number = {{ bits }};
    {% elif src.kind == "bool" %}
        let number = u32({{ bits }} != 0u);
    {% elif src.width == 4 %}
        let number = bitcast<{{ src.name }}>({{ bits }});
    {% elif src.kind == "signed" %}
        let number = bitcast<i32>({{ bits }} << {{ 32 - 8 * src.width }}u) >> {{ 32 - 8 * src.width }}u;
    {% else %}
        let number = f32_from_{{ src.name }}({{ bits }});
    {% endif %}
    {% if src.width == 8 %}
        {% set wide = "number" %}
    {% elif src.kind == "signed" %}
        {% set wide = "vec2u(bitcast<u32>(number), bitcast<u32>(number >> 31u))" %}
    {% elif src.kind == "float" %}
        {% set wide = "f64_from_f32(number)" %}
    {% else %}
        {% set wide = "vec2u(number, 0u)" %}
    {% endif %}

    {% if src.name == dst.name %}
        let bits = {{ bits }};
    {% elif dst.kind == "bool" %}
        let bits = u32({{ from.name }}_is_nonzero(x));
    {% elif dst.width == 8 and (src.kind == "float") == (dst.kind == "float") %}
        let bits = {{ wide }};
    {% elif dst.name == "i64" %}
        let bits = i64_from_f64({{ wide }});
    {% elif dst.name == "f64" %}
        let bits = f64_from_i64({{ wide }});
    {% elif dst.kind == "float" %}
        {% if src.name == "f64" %}
            let as_f32 = f32_from_f64(number, {{ rounds_again }});
        {% elif src.kind != "float" and (src.width == 8 or (src.width == 4 and rounds_again)) %}
            let as_f32 = f32_from_i64({{ wide }}, {{ rounds_again }});
        {% else %}
            let as_f32 = f32(number);
        {% endif %}
        let bits = {% if dst.width == 4 %}bitcast<u32>{% else %}{{ dst.name }}_from_f32{% endif %}(as_f32);
    {% elif src.kind == "float" %}
        let bits = integer_from_f{% if src.width == 8 %}64{% else %}32{% endif %}(number, {{ to.stored.lowest }}, {{ to.stored.highest }}) & {{ dst.mask }};
    {% else %}
        let bits = {% if src.width == 8 %}number.x{% else %}u32(number){% endif %} & {{ dst.mask }};
    {% endif %}

    {% if not dst_is_value or dst.name == "u32" %}
        return bits;
    {% elif dst.width == 4 %}
        return bitcast<{{ dst.name }}>(bits);
    {% else %}
        return {{ to.name }}_decode(bits);
    {% endif %}
{% endif %}
}
