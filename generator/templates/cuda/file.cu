{% if checked -%}
#undef CHECKED
#define CHECKED

{% endif -%}
#define INLINE __device__ __forceinline__

namespace opsmith {
{% for helper in helpers %}{% if helper is not starting_with(pat="using") or loop.first %}
{% endif %}{{ helper }}
{% endfor %}{% for declaration in declarations %}
{{ declaration }}
{% endfor %}{% for entry in entries %}
#if !defined(ENTRY) || ENTRY == {{ loop.index0 }}
{{ entry }}
#endif
{% endfor %}
} // namespace opsmith
