// nlohmann's header is slow to compile, so the checker's one use of it is here.
#include "check/documents.h"

#include <fmt/format.h>

#include <map>
#include <nlohmann/json.hpp>

namespace softwarp::check {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kSuppressionsVersion = 1;
constexpr int kDeepestNesting = 16;

std::string to_text(const Json& json) {
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

Json parse(std::string_view text) {
  const auto limit_depth = [](int depth, Json::parse_event_t, const Json&) {
    if (depth <= kDeepestNesting) return true;
    throw std::runtime_error(fmt::format("it is nested more than {} deep", kDeepestNesting));
  };
  try {
    return Json::parse(text, limit_depth);
  } catch (const Json::exception& error) {
    const std::string message = error.what();
    throw std::runtime_error("it is not JSON: " + message.substr(message.find("] ") + 2));
  }
}

template <class Items, class Convert>
Json array_of(const Items& items, Convert convert) {
  Json array = Json::array();
  for (const auto& item : items) array.push_back(convert(item));
  return array;
}

template <class Convert>
auto vector_of(const Json& array, Convert convert) {
  std::vector<decltype(convert(array))> items;
  for (const Json& item : array) items.push_back(convert(item));
  return items;
}

// Reports.

Json write_frame(const Frame& frame) {
  return {{"file", frame.file}, {"line", frame.line}, {"function", frame.function}};
}

Frame read_frame(const Json& json) {
  return {json.at("file"), json.at("line"), json.at("function")};
}

Json write_place(Dim3 place) { return {place.x, place.y, place.z}; }
Dim3 read_place(const Json& json) { return {json.at(0), json.at(1), json.at(2)}; }

Json write_deed(const Deed& deed) {
  Json json = write_frame(deed.place.frame);
  json["action"] = deed.action;
  json["source"] = deed.place.text;
  json["is_ptx"] = deed.place.is_ptx;
  json["calls"] = array_of(deed.place.calls, write_frame);
  json["block"] = deed.thread ? write_place(deed.thread->block) : Json();
  json["thread"] = deed.thread ? write_place(deed.thread->index) : Json();
  return json;
}

Deed read_deed(const Json& json) {
  Deed deed{json.at("action"),
            {read_frame(json), json.at("source"), vector_of(json.at("calls"), read_frame),
             json.at("is_ptx")}};
  if (!json.at("block").is_null()) {
    deed.thread = {read_place(json.at("block")), read_place(json.at("thread"))};
  }
  return deed;
}

Json write_memory(const MemoryFacts& memory) {
  return {{"description", memory.description},
          {"size", memory.size},
          {"offset", memory.offset},
          {"allocated_by", array_of(memory.allocated_by, write_frame)},
          {"freed_by", array_of(memory.freed_by, write_frame)}};
}

MemoryFacts read_memory(const Json& json) {
  return {json.at("description"), json.at("size"), json.at("offset"),
          vector_of(json.at("allocated_by"), read_frame),
          vector_of(json.at("freed_by"), read_frame)};
}

const char* severity_of(const Finding& finding) { return finding.is_error ? "error" : "warning"; }

Json write_finding(const Finding& finding) {
  return {{"kind", name_of(finding.kind)},
          {"severity", severity_of(finding)},
          {"message", finding.summary},
          {"file", finding.frame().file},
          {"line", finding.frame().line},
          {"kernel", finding.kernel},
          {"count", finding.count},
          {"events", array_of(finding.deeds, write_deed)},
          {"memory", finding.memory ? write_memory(*finding.memory) : Json()},
          {"launched_by", array_of(finding.launched_by, write_frame)}};
}

Finding read_finding(const Json& json) {
  const Json& memory = json.at("memory");
  return {parse_kind(json.at("kind").get<std::string>()),
          json.at("severity") == "error",
          json.at("message"),
          json.at("kernel"),
          vector_of(json.at("events"), read_deed),
          memory.is_null() ? std::nullopt : std::optional(read_memory(memory)),
          vector_of(json.at("launched_by"), read_frame),
          json.at("count")};
}

// Suppressions.

constexpr std::array kTextFields = {
    std::pair{"kernel", &Suppression::kernel}, std::pair{"file", &Suppression::file},
    std::pair{"function", &Suppression::function}, std::pair{"reason", &Suppression::reason}};

Json write_suppression(const Suppression& suppression) {
  Json json{{"kind", name_of(suppression.kind)}};
  for (const auto& [name, field] : kTextFields) {
    if (!(suppression.*field).empty()) json[name] = suppression.*field;
    if (field == &Suppression::file && suppression.line != 0) json["line"] = suppression.line;
  }
  return json;
}

void require(bool holds, const std::string& complaint) {
  if (!holds) throw std::runtime_error(complaint);
}

// A misspelt field would make it match more than was meant.
Suppression read_suppression(const Json& json) {
  require(json.is_object() && json.contains("kind") && json["kind"].is_string(),
          "it must be an object with a \"kind\"");
  Suppression suppression{parse_kind(json["kind"].get<std::string>())};
  for (const auto& item : json.items()) {
    const std::string& name = item.key();
    const Json& value = item.value();
    if (name == "line") {
      require(value.is_number_unsigned() && value >= 1 && value <= UINT32_MAX,
              "\"line\" must be a whole number from 1");
      suppression.line = value;
    } else if (name != "kind") {
      const auto* field =
          std::ranges::find_if(kTextFields, [&](const auto& each) { return name == each.first; });
      require(field != kTextFields.end(),
              fmt::format("\"{}\" is none of kind, kernel, file, line, function and reason", name));
      require(value.is_string(), fmt::format("\"{}\" must be a string", name));
      suppression.*field->second = value;
    }
  }
  return suppression;
}

// SARIF.

std::string percent_encoded(std::string_view path) {
  std::string uri;
  for (const unsigned char c : path) {
    const bool is_plain =
        std::isalnum(c) != 0 || std::string_view("/-._~").find(static_cast<char>(c)) != path.npos;
    uri += is_plain ? std::string(1, static_cast<char>(c)) : fmt::format("%{:02X}", c);
  }
  return uri;
}

Json sarif_location(const Deed& deed) {
  const Frame& frame = deed.place.frame;
  const std::string path = percent_encoded(relative_file(frame));
  Json physical{{"artifactLocation", {{"uri", path.starts_with('/') ? "file://" + path : path}}}};
  if (frame.line != 0) physical["region"] = {{"startLine", frame.line}};
  return {{"physicalLocation", physical}, {"message", {{"text", deed.action}}}};
}

// In SARIF, square brackets in a message make a link.
std::string sarif_text(std::string_view text) {
  std::string escaped;
  for (const char letter : text) {
    if (letter == '[' || letter == ']' || letter == '\\') escaped += '\\';
    escaped += letter;
  }
  return escaped;
}

Json sarif_result(const Finding& finding) {
  const std::string report = render(finding);
  Json related = Json::array();
  for (size_t i = 1; i < finding.deeds.size(); ++i) {
    related.push_back(sarif_location(finding.deeds[i]));
    related.back()["id"] = i;
  }
  return {{"ruleId", name_of(finding.kind)},
          {"level", severity_of(finding)},
          {"message", {{"text", sarif_text(finding.summary + report.substr(report.find('\n')))}}},
          {"locations", Json::array({sarif_location(finding.deeds[0])})},
          {"relatedLocations", related},
          {"occurrenceCount", finding.count}};
}

}  // namespace

void Report::merge(const Report& other) {
  std::map<std::string, size_t> known;
  for (size_t i = 0; i < findings.size(); ++i) known[identity_of(findings[i])] = i;
  for (const Finding& finding : other.findings) {
    const auto [entry, is_new] = known.try_emplace(identity_of(finding), findings.size());
    if (is_new) {
      findings.push_back(finding);
    } else {
      findings[entry->second].count += finding.count;
    }
  }
  suppressed += other.suppressed;
  launches += other.launches;
}

size_t Report::errors() const { return std::ranges::count_if(findings, &Finding::is_error); }

std::string to_json(const Report& report) {
  return to_text({{"errors", report.errors()},
                  {"warnings", report.findings.size() - report.errors()},
                  {"suppressed", report.suppressed},
                  {"launches", report.launches},
                  {"findings", array_of(report.findings, write_finding)}});
}

Report parse_report(std::string_view text) {
  const Json json = parse(text);
  return {vector_of(json.at("findings"), read_finding), json.at("suppressed"), json.at("launches")};
}

std::string to_json(const Settings& settings) {
  return to_text({{"kinds", settings.kinds.to_ulong()},
                  {"kernels", settings.kernels},
                  {"suppressions", array_of(settings.suppressions, write_suppression)},
                  {"deadlock_seconds", settings.deadlock_seconds}});
}

Settings parse_settings(std::string_view text) {
  const Json json = parse(text);
  return {Kinds(json.at("kinds").get<u64>()), json.at("kernels"),
          vector_of(json.at("suppressions"), read_suppression), json.at("deadlock_seconds")};
}

std::string to_json(std::span<const Suppression> suppressions) {
  return to_text({{"version", kSuppressionsVersion},
                  {"suppressions", array_of(suppressions, write_suppression)}});
}

std::vector<Suppression> parse_suppressions(std::string_view text) {
  const Json json = parse(text);
  require(json.is_object() && json.contains("version"), "it must be an object with a \"version\"");
  require(json["version"] == kSuppressionsVersion,
          fmt::format("its version is {}, and this softwarp reads version {}",
                      json["version"].dump(), kSuppressionsVersion));
  require(json.contains("suppressions") && json["suppressions"].is_array() && json.size() == 2,
          "it must have a list of \"suppressions\" beside its \"version\", and nothing else");
  std::vector<Suppression> suppressions;
  for (const Json& item : json["suppressions"]) {
    try {
      suppressions.push_back(read_suppression(item));
    } catch (const std::runtime_error& error) {
      throw std::runtime_error(
          fmt::format("suppression {}: {}", suppressions.size() + 1, error.what()));
    }
  }
  return suppressions;
}

std::string to_sarif(const Report& report) {
  const Json rules = array_of(kKindNames, [](std::string_view name) { return Json{{"id", name}}; });
  const Json driver{{"name", "softwarp"}, {"version", SOFTWARP_VERSION}, {"rules", rules}};
  const Json run{{"tool", {{"driver", driver}}},
                 {"results", array_of(report.findings, sarif_result)}};
  return to_text({{"version", "2.1.0"}, {"runs", Json::array({run})}});
}

}  // namespace softwarp::check
