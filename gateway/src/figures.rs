//! The packets that show, move and remove one entity.

use crate::framing::put;
use crate::login::{NAME_CHARS_MAX, offline_uuid};
use crate::{ids, send};
use basalt_mc_protocol::packets::play::entity::*;
use basalt_mc_protocol::packets::play::player::*;
use basalt_types::{Slot, Uuid};
use pvw_feed::{Appearance, Placing};
use pvw_game::Component;
use pvw_sandbox::Stack;
use pvw_world::{DVec3, GridPoint, PackedOrientation, Quat, Vec3};

const PLAYER: &str = "player";
/// The protocol counts a move in 4096ths of a metre.
const UNITS_PER_QUANTUM: i64 = 64;
const ADD_AND_LIST: u8 = 0x01 | 0x08;
/// An item's index and type among an entity's metadata, and what ends those.
const ITEM_FIELD: [u8; 2] = [8, 7];
const METADATA_END: u8 = 0xff;

/// Where an entity is and which way it looks, as exactly as a client is told.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct WirePose {
    pub point: GridPoint,
    /// Yaw and pitch, in 256ths of a turn.
    pub angles: [i8; 2],
}

impl From<Placing> for WirePose {
    fn from(placing: Placing) -> Self {
        Self { point: placing.point, angles: angles_of(placing.orientation) }
    }
}

/// The sandbox looks along -z when it is unturned. Minecraft's yaw is 0 along +z, and its pitch is positive downward.
pub fn degrees_of(orientation: Quat) -> [f32; 2] {
    let ahead = orientation * Vec3::NEG_Z;
    let right = orientation * Vec3::X;
    [(-right.z).atan2(-right.x).to_degrees(), (-ahead.y).clamp(-1.0, 1.0).asin().to_degrees()]
}

pub fn orientation_of([yaw, pitch]: [f32; 2]) -> Quat {
    Quat::from_rotation_y((180.0 - yaw % 360.0).to_radians())
        * Quat::from_rotation_x(-pitch.clamp(-90.0, 90.0).to_radians())
}

pub fn angles_of(orientation: PackedOrientation) -> [i8; 2] {
    degrees_of(orientation.unpack()).map(|degrees| (degrees * 256.0 / 360.0).round() as i32 as i8)
}

pub fn component<C: Component>(appearance: &Appearance) -> Option<C> {
    pvw_game::host::decode(C::NAME, appearance.component(C::NAME)?.value).ok()
}

pub fn list_player(name: &str, uuid: Uuid, out: &mut Vec<u8>) {
    let mut remaining = Vec::new();
    let shown = name.chars().take(NAME_CHARS_MAX).map(|it| if it == '§' || it.len_utf16() > 1 { '?' } else { it });
    put(&String::from_iter(shown), &mut remaining);
    // It has no properties, and is listed.
    remaining.extend([0, 1]);
    send!(
        out,
        ClientboundPlayPlayerInfo {
            action: ADD_AND_LIST,
            data: vec![ClientboundPlayPlayerInfoData { uuid, remaining }]
        }
    );
}

pub fn uuid_of(number: i32, appearance: &Appearance) -> Uuid {
    if appearance.kind() == PLAYER { offline_uuid(appearance.name()) } else { Uuid::new(0, number as u64) }
}

pub fn spawn(entity_id: i32, object_uuid: Uuid, appearance: &Appearance, wire_pose: WirePose, out: &mut Vec<u8>) {
    if appearance.kind() == PLAYER {
        list_player(&pvw_client::display_name(appearance), object_uuid, out);
    }
    let (DVec3 { x, y, z }, [yaw, pitch], r#type) =
        (wire_pose.point.metres(), wire_pose.angles, ids::entity(appearance.kind()));
    // The last angle is the head's yaw, whatever its name.
    send!(
        out,
        ClientboundPlaySpawnEntity {
            entity_id,
            object_uuid,
            r#type,
            x,
            y,
            z,
            pitch,
            yaw,
            head_pitch: yaw,
            ..Default::default()
        }
    );
    restyle(entity_id, appearance, out);
}

pub fn restyle(entity_id: i32, appearance: &Appearance, out: &mut Vec<u8>) {
    if let Some(Stack { item, count }) = (appearance.kind() == "item").then(|| component(appearance)).flatten() {
        let mut metadata = ITEM_FIELD.to_vec();
        put(&Slot::new(ids::item(&item), count.clamp(1, 64) as i32), &mut metadata);
        metadata.push(METADATA_END);
        send!(out, ClientboundPlayEntityMetadata { entity_id, metadata });
    }
}

pub fn remove(entity_id: i32, uuid: Uuid, appearance: &Appearance, out: &mut Vec<u8>) {
    send!(out, ClientboundPlayEntityDestroy { entity_ids: vec![entity_id] });
    if appearance.kind() == PLAYER {
        send!(out, ClientboundPlayPlayerRemove { players: vec![uuid] });
    }
}

#[inline]
pub fn travel(entity_id: i32, from: WirePose, to: WirePose, out: &mut Vec<u8>) {
    let offset = to.point.offset_from(from.point).map(|quanta| i16::try_from(quanta.saturating_mul(UNITS_PER_QUANTUM)));
    let ([yaw, pitch], on_ground) = (to.angles, offset[1] == Ok(0));
    match offset {
        _ if from == to => {}
        [Ok(d_x), Ok(d_y), Ok(d_z)] if from.angles == to.angles => {
            send!(out, ClientboundPlayRelEntityMove { entity_id, d_x, d_y, d_z, on_ground })
        }
        [Ok(d_x), Ok(d_y), Ok(d_z)] => {
            send!(out, ClientboundPlayEntityMoveLook { entity_id, d_x, d_y, d_z, yaw, pitch, on_ground })
        }
        _ => {
            let (DVec3 { x, y, z }, [yaw, pitch]) =
                (to.point.metres(), to.angles.map(|it| f32::from(it) * 360.0 / 256.0));
            send!(
                out,
                ClientboundPlaySyncEntityPosition { entity_id, x, y, z, yaw, pitch, on_ground, ..Default::default() }
            )
        }
    }
    if from.angles[0] != yaw {
        send!(out, ClientboundPlayEntityHeadRotation { entity_id, head_yaw: yaw });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn yaw_0_is_south_90_is_west_and_pitch_90_is_down() {
        for (degrees, ahead) in [([0.0, 0.0], Vec3::Z), ([90.0, 0.0], Vec3::NEG_X), ([-45.0, 90.0], Vec3::NEG_Y)] {
            let orientation = orientation_of(degrees);
            assert!((orientation * Vec3::NEG_Z).distance(ahead) < 1e-5, "{degrees:?}");
            assert_eq!(degrees_of(orientation).map(f32::round), degrees);
        }
    }
}
