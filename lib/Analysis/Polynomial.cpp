#include "warpweave/Analysis/Polynomial.h"

#include <algorithm>
#include <iterator>

namespace warpweave {

Polynomial operator*(const Polynomial &a, const Polynomial &b) {
  Polynomial product;
  for (const auto &[left, x] : a.terms) {
    for (const auto &[right, y] : b.terms) {
      Polynomial::Term term;
      std::merge(left.begin(), left.end(), right.begin(), right.end(),
                 std::back_inserter(term));
      product.add(term, uint64_t(x) * y);
    }
  }
  return product;
}

Polynomial Polynomial::factorOf(int atom) const {
  Polynomial factor;
  for (const auto &[term, coefficient] : terms) {
    Term rest = term;
    if (auto found = std::find(rest.begin(), rest.end(), atom);
        found != rest.end()) {
      rest.erase(found);
      factor.add(rest, coefficient);
    }
  }
  return factor;
}

} // namespace warpweave
