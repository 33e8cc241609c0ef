// NumPy's .npy files: a magic string, a version, a Python dictionary, and then the elements.
#pragma once

#include <cerrno>
#include <cstdint>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <string>
#include <string_view>
#include <vector>

#include "command_line.h"
#include "lists.h"

namespace example {

using Shape = std::vector<int64_t>;

constexpr std::string_view kNpyMagic = "\x93NUMPY";
constexpr int64_t kMaxElements = int64_t{1} << 34;

// As Python writes a tuple.
inline std::string to_text(const Shape& shape) {
  std::string text;
  for (const int64_t extent : shape) text += (text.empty() ? "" : ", ") + std::to_string(extent);
  return "(" + text + (shape.size() == 1 ? ",)" : ")");
}

// Refuses a shape that is too large even if an extent is 0, so that no stride can overflow.
inline int64_t count_elements(const Shape& shape) {
  int64_t count = 1;
  bool empty = false;
  for (const int64_t extent : shape) {
    if (extent > kMaxElements / count) {
      throw error("the shape ", to_text(shape), " is over the limit of 2^34 elements");
    }
    count *= std::max<int64_t>(extent, 1);
    empty |= extent == 0;
  }
  return empty ? 0 : count;
}

// Reads versions 1 to 3. Errors do not name the file.
class NpyReader {
 public:
  explicit NpyReader(const std::string& path) : file_(path, std::ios::binary) {
    if (!file_) throw error(std::strerror(errno));
    if (!std::filesystem::is_regular_file(path)) throw error("not a regular file");
    read_header();
    data_bytes_ = std::filesystem::file_size(path) - static_cast<size_t>(file_.tellg());
  }

  // As NumPy spells it: "<f2" is a little-endian float of 2 bytes.
  std::string dtype() const {
    if (value_of("descr").substr(0, 1) == "[") throw error("structured dtypes are not supported");
    return std::string(enclosed("descr", '\'', '\''));
  }

  // Whether the first axis is the one that varies fastest.
  bool fortran_order() const {
    const std::string_view rest = value_of("fortran_order");
    const std::string_view value = trim(rest.substr(0, rest.find_first_of(",}")));
    if (value != "True" && value != "False") throw damaged("fortran_order");
    return value == "True";
  }

  Shape shape() const {
    std::vector<std::string_view> pieces = split(enclosed("shape", '(', ')'), ',');
    if (pieces.back().empty()) pieces.pop_back();
    Shape shape;
    for (std::string_view piece : pieces) {
      if (!piece.empty() && piece.back() == 'L') piece.remove_suffix(1);  // as Python 2 wrote it
      const std::optional<int64_t> extent = to_number<int64_t>(piece);
      if (!extent || *extent < 0) throw damaged("shape");
      shape.push_back(*extent);
    }
    return shape;
  }

  // The elements as they are stored, in the byte order of dtype(), whose size T must have.
  template <class T>
  std::vector<T> read_elements() {
    const size_t count = count_elements(shape());
    if (count * sizeof(T) != data_bytes_) {
      throw error("the shape ", to_text(shape()), " takes ", count * sizeof(T),
                  " bytes of data, but the file has ", data_bytes_);
    }
    std::vector<T> elements(count);
    read(elements.data(), data_bytes_);
    return elements;
  }

 private:
  static constexpr size_t kMaxHeaderBytes = 1 << 16;

  static std::runtime_error damaged(const char* key) {
    return error("the .npy header has no valid '", key, "'");
  }

  void read(void* target, size_t bytes) {
    if (!file_.read(static_cast<char*>(target), bytes)) throw error("the file is cut short");
  }

  void read_header() {
    std::string magic(kNpyMagic.size(), '\0');
    file_.read(magic.data(), magic.size());
    if (magic.rfind("PK", 0) == 0) throw error("a zip archive, such as .npz; unzip it first");
    if (magic != kNpyMagic) throw error("not a .npy file as numpy.save writes it");
    uint8_t version[2];
    read(version, sizeof version);
    if (version[0] < 1 || version[0] > 3 || version[1] != 0) {
      throw error(".npy version ", +version[0], ".", +version[1], " is not supported");
    }
    uint32_t size = 0;  // little-endian, as is every host of CUDA
    read(&size, version[0] == 1 ? 2 : 4);
    if (size > kMaxHeaderBytes) throw error("the .npy header is over ", kMaxHeaderBytes, " bytes");
    header_.resize(size);
    read(header_.data(), size);
    std::replace(header_.begin(), header_.end(), '"', '\'');
  }

  // The header from the key's value on.
  std::string_view value_of(const char* key) const {
    const std::string quoted = std::string("'") + key + "'";
    const size_t at = header_.find(quoted);
    if (at == std::string::npos) throw damaged(key);
    const std::string_view rest = trim(std::string_view(header_).substr(at + quoted.size()));
    if (rest.substr(0, 1) != ":") throw damaged(key);
    return trim(rest.substr(1));
  }

  std::string_view enclosed(const char* key, char open, char close) const {
    const std::string_view value = value_of(key);
    const size_t end = value.find(close, 1);
    if (end == std::string_view::npos || value[0] != open) throw damaged(key);
    return value.substr(1, end - 1);
  }

  std::ifstream file_;
  std::string header_;
  size_t data_bytes_ = 0;
};

// Writes version 1, in C order.
template <class T>
void write_npy(std::ostream& out, const std::string& dtype, const Shape& shape,
               const std::vector<T>& elements) {
  constexpr size_t kAlignment = 64, kHeaderStart = kNpyMagic.size() + 4;
  std::string header =
      "{'descr': '" + dtype + "', 'fortran_order': False, 'shape': " + to_text(shape) + ", }";
  header.append(kAlignment - 1 - (kHeaderStart + header.size()) % kAlignment, ' ');
  header += '\n';
  out << kNpyMagic << '\1' << '\0' << static_cast<char>(header.size())
      << static_cast<char>(header.size() >> 8) << header;
  out.write(reinterpret_cast<const char*>(elements.data()), elements.size() * sizeof(T));
}

}  // namespace example
