#[doc = " The kernel of `{{ name }}`."]
#[allow(dead_code, unsafe_code)]
{% if args | length > 5 %}#[allow(clippy::too_many_arguments, reason = "one for each argument of the spec")]{% endif %}
pub mod {{ name }} {
    use opsmith::kernel;

    {% include "rust/table.rs" %}

    {% if extension %}
    {# An inherent method would shadow the trait's method. The path resolves to `Fallback` only if there is none. #}
    {% for owner in owners %}{% for method in owner.methods %}
    const _: () = {
        struct NoConflict;
        trait Fallback {
            #[allow(non_upper_case_globals)]
            const {{ method.name }}: NoConflict = NoConflict;
        }
        impl Fallback for {{ owner.ty }} {}
        #[diagnostic::on_unimplemented(message = "`{{ owner.ty }}` has its own `{{ method.name }}` method, which would shadow the method of the spec `{{ name }}`; rename the spec's method")]
        trait HasNoConflict {}
        impl HasNoConflict for NoConflict {}
        const fn assert_no_conflict(_: &impl HasNoConflict) {}
        assert_no_conflict(&{{ owner.ty }}::{{ method.name }});
    };
    {% endfor %}{% endfor %}
    {% endif %}

    static SPEC: kernel::SpecInfo = kernel::SpecInfo {
        inputs: &[
            {% for input in inputs %}
            kernel::InputInfo { mapping: kernel::IndexMapping::{{ input.mapping }}, is_index_input: {{ input.is_index_input }} },
            {% endfor %}
        ],
        index_dtype_input: {{ spec.index_dtype_input }},
        uses_coordinates: {{ spec.uses_coordinates }},
        uses_position: {{ spec.uses_position }},
        reports_errors: {{ spec.reports_errors }},
        error_message: {{ spec.error_message }},
        is_row_major: {{ spec.is_row_major }},
        outputs_coordinates: {{ spec.outputs_coordinates }},
        combine: kernel::Combine::{{ spec.combine }},
        has_counts: {{ spec.has_counts }},
        widens_destination: {{ spec.widens_destination }},
    };

    {% for launcher in launchers %}
    /// {{ launcher.doc }}
    pub fn {{ launcher.name }}(
        op: &'static str,
        {% for arg in args %}{{ arg.name }}: {{ arg.ty }},{% endfor %}
        {{ launcher.extra_parameters }}
        {% if not receiver %}device: &opsmith::Device{% endif %}
    ) -> opsmith::Result<{{ launcher.returns }}> {
        {% for statement in prologue %}{{ statement }}{% endfor %}
        let mut params = Params {
            {% for field in fields %}{{ field.name }}{% if field.value != field.name %}: {{ field.value }}{% endif %},{% endfor %}
        };
        let call = kernel::SkeletonLaunch {
            program,
            spec: &SPEC,
            shape: {{ shape }},
            axes: &[{% for axis in axes %}{{ axis }},{% endfor %}],
            source: {{ source }},
            inputs: &[{% for input in inputs %}{{ input.name }},{% endfor %}],
            params: kernel::bytemuck::bytes_of_mut(&mut params),
        };
        {{ launcher.epilogue }}
    }
    {% endfor %}

    {% for example in examples %}
    #[test]
    #[allow(clippy::approx_constant, clippy::excessive_precision, reason = "the numbers are as the spec has them")]
    fn example_{{ loop.index }}() -> opsmith::Result<()> {
        use opsmith::testing;
        for device in &testing::devices() {
            {% if is_in_place %}let mut destination = {{ example.args[0] }};{% endif %}
            let result = launch(
                "{{ name }}",
                {% for arg in example.args %}{% if is_in_place and loop.first %}&mut destination{% else %}{{ arg }}{% endif %},{% endfor %}
                {% if not receiver %}device{% endif %}
            );
            let Some(result) = testing::if_supported(result{% if is_in_place %}.map(|()| destination){% endif %})? else { continue };
            {% for expected in example.outputs %}
            testing::assert_close(&result{% if example.outputs | length > 1 %}.{{ loop.index0 }}{% endif %}, &{{ expected }})?;
            {% endfor %}
        }
        Ok(())
    }
    {% endfor %}
}

{% include "rust/methods.rs" %}
