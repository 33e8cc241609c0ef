#include "ptx/initialisers.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "ptx/constant.h"
#include "ptx/limits.h"

namespace softwarp::ptx {
namespace {

class InitialiserParser {
 public:
  InitialiserParser(Context& context, Variable& variable)
      : context_(context),
        lexer_(context.lexer),
        variable_(variable),
        extents_(variable.dimensions) {
    if (variable.vector > 1) extents_.push_back(variable.vector);
  }

  void parse() {
    if (extents_.empty()) {
      parse_element(0);
      return;
    }
    const u64 count = parse_list(0, 0);
    if (extents_[0] == 0) {
      variable_.dimensions[0] = count;
      variable_.size = count * stride_of(0);
    }
  }

 private:
  u64 stride_of(size_t level) const {
    u64 stride = bytes_of(variable_.type);
    for (size_t i = level + 1; i < extents_.size(); ++i) stride *= extents_[i];
    return stride;
  }

  // Returns the number of entries.
  u64 parse_list(size_t level, u64 offset) {
    lexer_.expect("{");
    if (lexer_.accept("}")) return 0;
    const u64 stride = stride_of(level);
    u64 count = 0;
    do {
      const Location location = lexer_.peek().location;
      if (extents_[level] != 0 && count == extents_[level]) {
        context_.fail(location, "too many values: there is room for {}", count);
      }
      context_.check_limit((count + 1) * stride, kMaxVariableBytes, "bytes in a variable",
                           location);
      if (level + 1 < extents_.size()) {
        parse_list(level + 1, offset + count * stride);
      } else {
        parse_element(offset + count * stride);
      }
      ++count;
    } while (lexer_.accept(","));
    lexer_.expect("}");
    return count;
  }

  void parse_element(u64 offset) {
    const Location start = lexer_.peek().location;
    if (at_address()) {
      if (!is_integer(variable_.type) || bits_of(variable_.type) < 32) {
        context_.fail(start, "an address does not fit a '.{}'", spelling(variable_.type));
      }
      parse_address({.offset = offset, .size = static_cast<u8>(std::min(element_bytes(), 8U))});
      return;
    }
    Constant constant = parse_expression(lexer_);
    if (lexer_.accept("(")) {
      const u8 byte = byte_of_mask(constant, start);
      if (at_address()) {
        parse_address({.offset = offset, .size = 1, .first_byte = byte});
        lexer_.expect(")");
        return;
      }
      constant.bits = parse_integer(lexer_) >> 8 * byte & 0xff;
      lexer_.expect(")");
    }
    store(constant, offset, lexer_.since(start));
  }

  u8 byte_of_mask(Constant mask, Location location) const {
    const unsigned byte = std::countr_zero(mask.bits) / 8 % 8;
    if (is_float(mask.type) || mask.bits != u64{0xff} << 8 * byte) {
      context_.fail(location, "a mask selects one whole byte, as 0xff00 does");
    }
    return static_cast<u8>(byte);
  }

  bool at_address() const { return lexer_.at(Token::Kind::Name) && !lexer_.at(kWarpSizeName); }

  void parse_address(Relocation relocation) {
    Token name = lexer_.take();
    if (name.text == "generic" && lexer_.accept("(")) {
      relocation.generic = true;
      name = lexer_.expect(Token::Kind::Name, "a variable");
      lexer_.expect(")");
    }
    const Symbol symbol = context_.find(name);
    relocation.target = symbol.index;
    relocation.is_function = symbol.kind == Symbol::Kind::Function;
    if (relocation.is_function) {
      if (relocation.generic) context_.fail(name.location, "generic() takes a variable");
    } else {
      const Space space = symbol.kind == Symbol::Kind::Variable
                              ? context_.module.variables[relocation.target].space
                              : Space::Generic;
      if (space != Space::Global && space != Space::Const) {
        context_.fail(name.location, "{} is not a function or a '.global' or '.const' variable",
                      quote(name.text));
      }
      relocation.generic |= space == Space::Global && context_.module.version < 31;
    }
    if (lexer_.at("+") || lexer_.at("-"))
      relocation.addend = static_cast<i64>(parse_integer(lexer_));
    reach(relocation.offset, name.location);
    variable_.relocations.push_back(relocation);
  }

  void store(Constant constant, u64 offset, Location location) {
    const std::optional<u64> bits = convert(constant, variable_.type);
    if (!bits) {
      context_.fail(location, "{} cannot initialise a '.{}'",
                    is_float(constant.type) ? "a floating-point constant" : "an integer",
                    spelling(variable_.type));
    }
    std::memcpy(reach(offset, location), &*bits, std::min<size_t>(element_bytes(), sizeof *bits));
  }

  // Extends the initialiser to hold the element at `offset`.
  u8* reach(u64 offset, Location location) {
    std::vector<u8>& bytes = variable_.initialiser;
    context_.expand_by(offset - bytes.size(), location);
    bytes.resize(offset + element_bytes());
    return &bytes[offset];
  }

  unsigned element_bytes() const { return bytes_of(variable_.type); }

  Context& context_;
  Lexer& lexer_;
  Variable& variable_;
  std::vector<u64> extents_;  // of each level of braces
};

// `{ filter_mode = nearest, width = 4 }`
void skip_properties(Lexer& lexer) {
  lexer.expect("{");
  while (lexer.at(Token::Kind::Name)) {
    lexer.take();
    lexer.expect("=");
    if (lexer.at(Token::Kind::Name)) {
      lexer.take();
    } else {
      parse_expression(lexer);
    }
    if (!lexer.accept(",")) break;
  }
  lexer.expect("}");
}

}  // namespace

void parse_initialiser(Context& context, Variable& variable) {
  if (variable.linkage == Linkage::Extern) {
    context.fail(variable.location, "an '.extern' variable cannot be initialised");
  }
  if (variable.space != Space::Global && variable.space != Space::Const) {
    context.fail(variable.location, "a '.{}' variable cannot be initialised",
                 spelling(variable.space));
  }
  if (kind_of(variable.type) == TypeKind::Opaque) {
    skip_properties(context.lexer);
  } else {
    InitialiserParser(context, variable).parse();
  }
}

}  // namespace softwarp::ptx
