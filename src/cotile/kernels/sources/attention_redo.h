// The end of a block of attention. A product gives a hidden key the weight 0, which makes
// NaN of a value that is not finite. So each `suspect` row is done again, key by key.
foreach i in rows if (suspect.at(i)) {
  shared f32 [DV] redone {0.0f};
  f32 top = SINK(i), mass = top == -inf ? 0.0f : 1.0f;
  seen_from = __max(START(QUERY(i)), start);
  foreach n in __max(__min(STOP(QUERY(i)), stop) - seen_from, 0) {
    first = seen_from + n;
    f32 score = BIAS(i, 0), product = 0.0f;
    if (score == -inf) continue;
    apply d in D : reorder
      product += __to<f32>(q.at(ROW(i), d)) * KEYS(k, 1, D, first).at(0, d);
    score += product * scale;
    if (score == -inf) continue;
    f32 higher = __max(top, score);
    f32 kept = __exp(top - higher), weight = __exp(score - higher);
    top = higher;
    mass = mass * kept + weight;
    apply d in DV
      redone.at(d) = redone.at(d) * kept + weight * KEYS(v, 1, DV, first).at(0, d);
  }
  apply d in DV RESULT(i).at(d) = mass == 0.0f ? 0.0f : redone.at(d) / mass;
}
