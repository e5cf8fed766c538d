// The recent answers of a resource, for live charts.

import { retain } from "./screen.js";

const MAX_SAMPLES = 150;

/**
 * @template T, S
 * @param {string} key
 * @param {T | undefined} answer
 * @param {(answer: T) => S} sample Called once for each new answer.
 * @returns {S[]}
 */
export function recent(key, answer, sample) {
  /** @type {{ last?: T, samples: S[] }} */
  const kept = retain(`recent ${key}`, () => ({ samples: [] }));
  if (answer && answer !== kept.last) {
    kept.last = answer;
    kept.samples = [...kept.samples, sample(answer)].slice(-MAX_SAMPLES);
  }
  return kept.samples;
}
