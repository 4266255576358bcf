<script setup lang="ts">
import { computed, useTemplateRef, watchPostEffect } from 'vue'
import { dark } from '../ui/preferences'
import { paint, type Picture } from './paint'

const props = defineProps<{ picture: Omit<Picture, 'color'>; width: number; height: number }>()
const canvas = useTemplateRef('canvas')
const ratio = computed(() => (props.width > 0 ? devicePixelRatio : 1))
const colors = new Map<string, string>()

/** A canvas cannot read CSS variables, so the browser is asked to resolve each one once per theme. */
function resolve(element: HTMLElement, name: string): string {
  const key = `${name} ${String(dark.value)}`
  let color = colors.get(key)
  if (color === undefined) {
    element.style.color = `var(--${name})`
    color = getComputedStyle(element).color
    colors.set(key, color)
  }
  return color
}

watchPostEffect(() => {
  const element = canvas.value
  const pen = element?.getContext('2d')
  if (element && pen) paint(pen, { ...props.picture, color: (name) => resolve(element, name) })
})
</script>

<template>
  <canvas ref="canvas" :width="width * ratio" :height="height * ratio" aria-hidden="true" />
</template>

<style scoped>
canvas {
  position: absolute;
  inset: 0;
  width: 100%;
  height: 100%;
}
</style>
