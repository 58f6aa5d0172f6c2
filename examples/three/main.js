// Watches any pvw world from above, and draws each entity as a box. docs/javascript.md says how to run it.

import { Client } from 'pvw-client';
import * as THREE from 'three';

const address = new URLSearchParams(location.search).get('proxy') ?? '127.0.0.1:7400';
const client = new Client(address, { name: 'three', observe: [0, 64, 0] });
const status = /** @type {HTMLElement} */ (document.querySelector('[role=status]'));

const renderer = new THREE.WebGLRenderer({ antialias: true });
const [scene, camera] = [new THREE.Scene(), new THREE.PerspectiveCamera(60)];
const [shape, material] = [new THREE.BoxGeometry(0.6, 1.8, 0.6).translate(0, 0.9, 0), new THREE.MeshNormalMaterial()];
document.body.append(renderer.domElement);
scene.add(new THREE.GridHelper(256, 16).translateY(64));

/** @type {Map<import('pvw-client').Entity, THREE.Mesh>} */
const meshes = new Map();
client.on('spawned', (entity) => {
  const mesh = new THREE.Mesh(shape, material);
  meshes.set(entity, mesh);
  scene.add(mesh);
});
client.on('despawned', (entity) => {
  meshes.get(entity)?.removeFromParent();
  meshes.delete(entity);
});
client.on('frame', () => (status.textContent = `${meshes.size} in view`));
client.on('interrupted', () => (status.textContent = 'Reconnecting…'));
client.on('disconnected', (reason) => (status.textContent = reason));

function resize() {
  renderer.setSize(innerWidth, innerHeight);
  camera.aspect = innerWidth / innerHeight;
  camera.updateProjectionMatrix();
}
addEventListener('resize', resize);
resize();

renderer.setAnimationLoop((now) => {
  for (const [entity, mesh] of meshes) {
    const { position, orientation } = client.drawn(entity);
    mesh.position.fromArray(position);
    mesh.quaternion.fromArray(orientation);
  }
  camera.position.set(80 * Math.cos(now / 20_000), 110, 80 * Math.sin(now / 20_000));
  camera.lookAt(0, 64, 0);
  renderer.render(scene, camera);
});
