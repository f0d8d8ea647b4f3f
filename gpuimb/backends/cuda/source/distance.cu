// The exact distance, as metric.py defines it, for the METRIC that is compiled.

enum { GOWER, MANHATTAN, EUCLIDEAN };
enum { NUMERIC, NOMINAL, ASYMMETRIC };

// How a column is measured.
struct Rule {
  double kind, weight, span, reciprocal;

  INLINE static Rule of(const double* rules, int column) {
    const double* rule = rules + 4 * column;
    return {rule[0], rule[1], rule[2], rule[3]};
  }
};

// The _rn intrinsics are never fused.
struct Total {
  double sum = 0, counted = 0;

  // `scaled` divides a difference by the rule's span.
  template <class Scale>
  INLINE void add(double a, double b, Rule rule, int skip_missing, Scale scaled) {
    double difference = fabs(a - b);
    if (METRIC == EUCLIDEAN) difference = __dmul_rn(difference, difference);
    if (METRIC == GOWER) {
      if (a != a || b != b) {
        if (skip_missing) return;
        difference = (a != a) != (b != b);
      } else if (rule.kind != NUMERIC) {
        if (rule.kind == ASYMMETRIC && a == 0 && b == 0) return;
        difference = a != b;
      } else {
        difference = scaled(difference);
      }
      counted += rule.weight;
    }
    sum = __dadd_rn(sum, __dmul_rn(rule.weight, difference));
  }

  INLINE void add(double a, double b, Rule rule, int skip_missing) {
    add(a, b, rule, skip_missing, [=](double difference) { return difference == 0 ? 0 : difference / rule.span; });
  }

  INLINE double distance() const { return METRIC == GOWER ? sum / counted : METRIC == EUCLIDEAN ? sqrt(sum) : sum; }
};
