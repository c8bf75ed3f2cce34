// The end of an attention kernel: each part of a row counts by its sum of exponentials.
#if SPLIT
parallel {query, head, batch} by [Q_LEN, H, B] : block {
  f32 top = -inf, mass = 0.0f;
  foreach s in splits top = __max(top, peaks.at(batch, head, query, s));
  f32 base = top == -inf ? 0.0f : top;
  shared f32 [DV] merged {0.0f};
  foreach s in splits {
    f32 weight = totals.at(batch, head, query, s) * __exp(peaks.at(batch, head, query, s) - base);
    mass += weight;
    apply d in DV merged.at(d) += weight * parts.at(batch, head, query, s, d);
  }
  apply d in DV o.at(batch, head, query, d) = mass == 0.0f ? 0.0f : merged.at(d) / mass;
  SET_STATS(top, mass, batch, head, query);
}
#endif
