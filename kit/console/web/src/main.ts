import '@vue-flow/core/dist/style.css'
import './styles/theme.css'
import './styles/elements.css'
import './styles/patterns.css'
import { createApp } from 'vue'
import { createRouter, createWebHashHistory } from 'vue-router'
import { takeKey } from './api/key'
import ConsoleApp from './ConsoleApp.vue'
import FlowPage from './editor/FlowPage.vue'
import FlowsPage from './flows/FlowsPage.vue'
import SchedulesPage from './flows/SchedulesPage.vue'
import RunPage from './runs/RunPage.vue'
import RunsPage from './runs/RunsPage.vue'

takeKey()

const router = createRouter({
  history: createWebHashHistory(),
  routes: [
    { path: '/flows', component: FlowsPage },
    { path: '/flows/:file', component: FlowPage, props: true },
    { path: '/runs', component: RunsPage },
    { path: '/runs/:id(\\d+)', component: RunPage, props: ({ params }) => ({ id: Number(params.id) }) },
    { path: '/schedules', component: SchedulesPage },
    { path: '/:rest(.*)', redirect: { path: '/flows' } },
  ],
})

createApp(ConsoleApp).use(router).mount('#app')
