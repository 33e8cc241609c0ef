#include "kernels/matrix_forms.h"

#include <algorithm>

#include "kernels/form_coverage.h"

namespace softwarp::test {
namespace {

constexpr size_t kLeastVariants = 4;

// Neighbouring choices between two come in all four combinations.
size_t choose(size_t count, size_t position, size_t variant) {
  return (count == 2 ? variant + position * (variant / 2) : variant) % count;
}

size_t count_of(const ptx::ModifierChoice& modifier) {
  return modifier.choices.size() + (modifier.is_optional ? 1 : 0);
}

void add_modifier(Product& product, ptx::Mod mod) {
  const std::string word = word_for(mod);
  product.modifiers.add(mod);
  product.spelling += word.substr(0, word.find('#'));
  if (!word.starts_with(".m") || word.find('k') == std::string::npos) return;
  const auto extent = [&](char letter) { return std::stoi(word.substr(word.find(letter) + 1)); };
  product.shape = word.substr(1);
  product.m = extent('m');
  product.n = extent('n');
  product.k = extent('k');
}

Product example(const ptx::Form& form, size_t variant) {
  Product product{.spelling = std::string(form.opcode), .variant = static_cast<int>(variant)};
  for (size_t i = 0; i < form.modifiers.size(); ++i) {
    const ptx::ModifierChoice& modifier = form.modifiers[i];
    const size_t choice = choose(count_of(modifier), i, variant);
    if (choice < modifier.choices.size()) add_modifier(product, modifier.choices[choice]);
  }
  std::vector<std::string> types;
  for (size_t i = 0; i < form.types.size(); ++i) {
    types.emplace_back(spelling(form.types[i][choose(form.types[i].size(), i, variant)]));
    product.spelling += "." + types.back();
  }
  product.d = types.front();
  product.a = types.size() == 4 ? types[1] : "f16";
  product.b = types.size() == 4 ? types[2] : "f16";
  product.c = types.back();
  return product;
}

}  // namespace

std::vector<Product> products_of(ptx::Op row) {
  std::vector<Product> products;
  for (const ptx::Form& form : ptx::all_forms()) {
    if (form.op != row) continue;
    size_t variants = kLeastVariants;
    for (const auto& modifier : form.modifiers) variants = std::max(variants, count_of(modifier));
    for (size_t i = 0; i < variants; ++i) products.push_back(example(form, i));
  }
  return products;
}

}  // namespace softwarp::test
