import type { Component } from 'vue'

/** A colour of the theme, by the name of its CSS variable. */
export type Tone = 'idle' | 'accent' | 'busy' | 'good' | 'calm' | 'bad' | 'warn'

/** How one box of a graph appears. */
export interface Look {
  title: string
  detail: string
  tone: Tone
  icon: Component
  /** Set on the boxes of a run. */
  state?: string
  /** For a box that stands for many tasks: how they are divided. */
  shares?: readonly Share[]
  /** Drawn as a pile, as a job that is fanned out is. */
  stacked?: boolean
  tags?: readonly Tag[]
  /** For a pile that is open: the lines that hang below it. */
  items?: readonly string[]
}

/** A small sign on a box's upper edge. */
export interface Tag {
  icon: Component
  label: string
  text?: string
}

export interface Share {
  tone: Tone
  count: number
}
