// Sums of products of numbered atoms.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

namespace warpweave {

/// The coefficients wrap at 64 bits, as the widest integers of the IR do.
class Polynomial {
public:
  /// Atoms in rising order. The empty term is the constant.
  using Term = std::vector<int>;

  Polynomial(int64_t coefficient = 0, Term term = {}) {
    add(term, coefficient);
  }
  static Polynomial atom(int number) { return {1, {number}}; }

  Polynomial &operator+=(const Polynomial &other) {
    for (const auto &[term, coefficient] : other.terms)
      add(term, coefficient);
    return *this;
  }
  friend Polynomial operator+(Polynomial a, const Polynomial &b) {
    return a += b;
  }
  friend Polynomial operator*(const Polynomial &a, const Polynomial &b);
  friend Polynomial operator-(const Polynomial &a, const Polynomial &b) {
    return a + b * -1;
  }
  bool operator==(const Polynomial &other) const {
    return terms == other.terms;
  }
  bool operator<(const Polynomial &other) const { return terms < other.terms; }

  /// The terms that have an atom which passes the test.
  template <typename Test> Polynomial termsWith(Test test) const {
    Polynomial found;
    for (const auto &[term, coefficient] : terms)
      for (int atom : term)
        if (test(atom))
          found.terms[term] = coefficient;
    return found;
  }
  template <typename Test> bool has(Test test) const {
    return !termsWith(test).terms.empty();
  }
  int64_t constant() const { return terms.count({}) ? terms.at({}) : 0; }
  /// The terms that have the atom, each with one factor of it less.
  Polynomial factorOf(int atom) const;

  /// None has the coefficient 0.
  std::map<Term, int64_t> terms;

private:
  void add(const Term &term, uint64_t coefficient) {
    if ((terms[term] = terms[term] + coefficient) == 0)
      terms.erase(term);
  }
};

} // namespace warpweave
