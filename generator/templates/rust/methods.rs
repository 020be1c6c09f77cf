{% component signature(method) %}
fn {{ method.name }}({{ method.parameters | join(sep=", ") }}) -> opsmith::Result<{{ method.returns }}>
{% endcomponent %}
{% component attributes(method) %}
{{ method.doc }}
{% if method.parameters | length > 7 %}#[allow(clippy::too_many_arguments, reason = "one for each argument of the spec")]{% endif %}
{% endcomponent %}

{% if extension and owners %}
#[doc = " The methods of `{{ name }}`."]
#[allow(dead_code, clippy::wrong_self_convention, clippy::new_ret_no_self, reason = "the spec names the methods")]
#[allow(rustdoc::bare_urls, rustdoc::broken_intra_doc_links, rustdoc::invalid_html_tags, clippy::doc_lazy_continuation, clippy::doc_overindented_list_items)]
pub trait {{ extension }} {
    {% for method in owners[0].methods %}{{ <attributes method={method}/> }} {{ <signature method={method}/> }};{% endfor %}
}
{% endif %}

{% for owner in owners %}
#[allow(clippy::approx_constant, clippy::excessive_precision, reason = "the spec gives the constants")]
impl {% if extension %}{{ extension }} for {% endif %}{{ owner.ty }} {
    {% for method in owner.methods %}
    {% set call = name ~ "::" ~ method.launcher ~ '("' ~ method.name ~ '", ' ~ (method.arguments | join(sep=", ")) ~ ")" %}
    {% if not extension %}{{ <attributes method={method}/> }} pub{% endif %} {{ <signature method={method}/> }} {
        {% if method.writes_to_clone %}
        let mut destination = opsmith::kernel::clone_for_write("{{ method.name }}", self)?;
        {{ call }}?;
        Ok(destination)
        {% else %}
        {{ call }}
        {% endif %}
    }
    {% endfor %}
}
{% endfor %}
