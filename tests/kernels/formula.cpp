#include "kernels/formula.h"

#include <array>
#include <bit>

namespace softwarp::test {
namespace {

struct Operator {
  std::string_view token;
  int precedence;
  i64 (*apply)(i64, i64);
};

// A token comes before its prefixes.
constexpr std::array<Operator, 18> kOperators = {{
    {"||", 1, [](i64 a, i64 b) -> i64 { return a != 0 || b != 0; }},
    {"&&", 2, [](i64 a, i64 b) -> i64 { return a != 0 && b != 0; }},
    {"|", 3, [](i64 a, i64 b) { return a | b; }},
    {"^", 4, [](i64 a, i64 b) { return a ^ b; }},
    {"&", 5, [](i64 a, i64 b) { return a & b; }},
    {"==", 6, [](i64 a, i64 b) -> i64 { return a == b; }},
    {"!=", 6, [](i64 a, i64 b) -> i64 { return a != b; }},
    {"<<", 8, [](i64 a, i64 b) { return a << b; }},
    {">>", 8, [](i64 a, i64 b) { return a >> b; }},
    {"<=", 7, [](i64 a, i64 b) -> i64 { return a <= b; }},
    {">=", 7, [](i64 a, i64 b) -> i64 { return a >= b; }},
    {"<", 7, [](i64 a, i64 b) -> i64 { return a < b; }},
    {">", 7, [](i64 a, i64 b) -> i64 { return a > b; }},
    {"+", 9, [](i64 a, i64 b) { return a + b; }},
    {"-", 9, [](i64 a, i64 b) { return a - b; }},
    {"*", 10, [](i64 a, i64 b) { return a * b; }},
    {"/", 10, [](i64 a, i64 b) { return a / b; }},
    {"%", 10, [](i64 a, i64 b) { return a % b; }},
}};

Formula scan_term(Scanner& scanner) {
  if (scanner.accept("(")) {
    Formula inner = scan_formula(scanner);
    scanner.expect(")");
    return inner;
  }
  if (scanner.accept("-")) return [a = scan_term(scanner)](i64 i) { return -a(i); };
  if (scanner.accept("~")) return [a = scan_term(scanner)](i64 i) { return ~a(i); };
  if (scanner.accept("popc")) {
    return [a = scan_term(scanner)](i64 i) { return std::popcount(static_cast<u64>(a(i))); };
  }
  if (scanner.accept("i")) return [](i64 i) { return i; };
  return [value = std::stoull(scanner.word(), nullptr, 0)](i64) { return static_cast<i64>(value); };
}

const Operator* next_operator(Scanner& scanner) {
  for (const Operator& op : kOperators) {
    if (scanner.peek().starts_with(op.token)) return &op;
  }
  return nullptr;
}

Formula scan_binary(Scanner& scanner, int above) {
  Formula left = scan_term(scanner);
  for (const Operator* op = next_operator(scanner); op != nullptr && op->precedence > above;
       op = next_operator(scanner)) {
    scanner.expect(op->token);
    left = [op, left, right = scan_binary(scanner, op->precedence)](i64 i) {
      return op->apply(left(i), right(i));
    };
  }
  return left;
}

}  // namespace

Formula scan_formula(Scanner& scanner) {
  Formula condition = scan_binary(scanner, 0);
  if (!scanner.accept("?")) return condition;
  const Formula yes = scan_formula(scanner);
  scanner.expect(":");
  const Formula no = scan_formula(scanner);
  return [=](i64 i) { return condition(i) != 0 ? yes(i) : no(i); };
}

}  // namespace softwarp::test
