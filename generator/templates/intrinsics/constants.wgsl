{% for name, value in constants %}
const {{ name | upper }} = {{ value }}u;
{% endfor %}
