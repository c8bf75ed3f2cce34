// The end of an attention kernel: each part of a row counts by its sum of exponentials.
#if SPLIT
#define PART(s, d) parts.at(batch, head, query, s, d)
parallel {query, head, batch} by [Q_LEN, H, B] : block {
  f32 top = -inf, mass = 0.0f;
  foreach s in PARTS top = __max(top, PART(s, DV));
  f32 base = top == -inf ? 0.0f : top;
  shared f32 [DV] merged {0.0f};
  foreach s in PARTS {
    f32 weight = PART(s, DV + 1) * __exp(PART(s, DV) - base);
    mass += weight;
    apply d in DV merged.at(d) += weight * PART(s, d);
  }
  apply d in DV o.at(batch, head, query, d) = mass == 0.0f ? 0.0f : merged.at(d) / mass;
  SET_STATS(top, mass, batch, head, query);
}
#endif
