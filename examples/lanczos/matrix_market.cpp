#include "matrix_market.h"

#include <algorithm>
#include <cctype>
#include <cmath>

#include "../common/command_line.h"
#include "../common/line_reader.h"
#include "../common/output_file.h"

namespace lanczos {
namespace {

class Scanner : public example::LineReader {
 public:
  using LineReader::LineReader;

  bool next_data_line() {
    while (next_line_with_words()) {
      if (words()[0][0] != '%') return true;
    }
    return false;
  }

  uint32_t number(size_t word, const char* what, uint32_t least, uint32_t most) const {
    const std::optional<uint32_t> value = example::to_number<uint32_t>(words()[word]);
    if (value && *value >= least && *value <= most) return *value;
    fail(what, " must be from ", least, " to ", most, ", not ", quote(word));
  }

  std::string quote(size_t word) const {
    return "'" + std::string(words()[word].substr(0, 40)) + "'";
  }
};

struct Banner {
  bool has_values;
  bool is_symmetric;  // modulo 2, so is a skew-symmetric matrix
};

Banner read_banner(Scanner& file) {
  const auto is = [&](size_t word, std::string_view keyword) {
    const std::string_view text = file.words()[word];
    return std::equal(text.begin(), text.end(), keyword.begin(), keyword.end(),
                      [](unsigned char a, char b) { return std::tolower(a) == b; });
  };
  if (!file.next_line_with_words() || file.words().size() != 5 || !is(0, "%%matrixmarket") ||
      !is(1, "matrix")) {
    file.fail(
        "expected plain, uncompressed text that starts with a line such as "
        "'%%MatrixMarket matrix coordinate pattern general'");
  }
  if (!is(2, "coordinate")) file.fail("the format must be 'coordinate', not ", file.quote(2));
  const Banner banner{is(3, "integer") || is(3, "unsigned-integer") || is(3, "real"),
                      is(4, "symmetric") || is(4, "skew-symmetric")};
  if (!banner.has_values && !is(3, "pattern")) {
    file.fail("the field must be 'pattern', 'integer' or 'real', not ", file.quote(3));
  }
  if (!banner.is_symmetric && !is(4, "general")) {
    file.fail("the symmetry must be 'general', 'symmetric' or 'skew-symmetric', not ",
              file.quote(4));
  }
  return banner;
}

bool is_odd_value(const Scanner& file) {
  const std::string_view text = file.words()[2];
  const std::string_view digits = text.substr(text[0] == '-' || text[0] == '+' ? 1 : 0);
  if (!digits.empty() && digits.find_first_not_of("0123456789") == std::string_view::npos) {
    return (digits.back() - '0') % 2 == 1;
  }
  // From 2^53 on, a double has lost its last bit.
  const std::optional<double> value = example::to_number<double>(text);
  if (!value || *value != std::trunc(*value) || std::abs(*value) >= 0x1p53) {
    file.fail("the value ", file.quote(2), " is not an exact integer");
  }
  return std::fmod(*value, 2) != 0;
}

void read_entry(const Scanner& file, Banner banner, Coordinates& matrix) {
  if (file.words().size() != (banner.has_values ? 3 : 2)) {
    file.fail(banner.has_values ? "expected a row, a column and a value"
                                : "expected a row and a column, since the field is 'pattern'");
  }
  const uint32_t row = file.number(0, "the row", 1, matrix.rows) - 1;
  const uint32_t column = file.number(1, "the column", 1, matrix.columns) - 1;
  if (banner.is_symmetric && column > row) {
    file.fail("a symmetric file lists no entries above the diagonal");
  }
  if (banner.has_values && !is_odd_value(file)) return;
  matrix.entries.push_back({row, column});
  if (banner.is_symmetric && row != column) matrix.entries.push_back({column, row});
}

}  // namespace

Coordinates read_matrix_market(const std::string& path) {
  Scanner file(path);
  const Banner banner = read_banner(file);
  if (!file.next_data_line() || file.words().size() != 3) {
    file.fail("expected the numbers of rows, columns and entries");
  }
  Coordinates matrix;
  matrix.rows = file.number(0, "the number of rows", 0, kLargestCount);
  matrix.columns = file.number(1, "the number of columns", 1, kLargestCount);
  const uint32_t entries =
      file.number(2, "the number of entries", 0, kLargestCount / (banner.is_symmetric ? 2 : 1));
  if (banner.is_symmetric && matrix.rows != matrix.columns) {
    file.fail("a symmetric matrix must be square");
  }
  for (uint32_t i = 0; i < entries; ++i) {
    if (!file.next_data_line()) file.fail("the file ends after ", i, " of ", entries, " entries");
    read_entry(file, banner, matrix);
  }
  if (file.next_data_line()) file.fail("there are more than the ", entries, " entries declared");
  return matrix;
}

void write_matrix_market(const std::string& path, const Coordinates& matrix) {
  example::OutputFile file(path);
  std::ostream& out = file.stream();
  out << "%%MatrixMarket matrix coordinate pattern general\n"
      << matrix.rows << ' ' << matrix.columns << ' ' << matrix.entries.size() << '\n';
  for (const Coordinates::Entry& entry : matrix.entries) {
    out << entry.row + 1 << ' ' << entry.column + 1 << '\n';
  }
  file.commit();
}

}  // namespace lanczos
