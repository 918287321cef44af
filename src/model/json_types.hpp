#pragma once

namespace linkmeter::json {

/// True if T is a specialization of Template, as in is_instance_of<std::vector<int>, std::vector>.
template <class T, template <class...> class Template>
inline constexpr bool is_instance_of = false;
template <template <class...> class Template, class... Arguments>
inline constexpr bool is_instance_of<Template<Arguments...>, Template> = true;

}  // namespace linkmeter::json
